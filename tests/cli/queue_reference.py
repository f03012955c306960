"""A plain simulator of queueing networks whose times are all whole numbers, written from the manual's rules.

It keeps no counts and no waiting lines: every question is answered by looking through the list of visits.
"""
import itertools
from collections import Counter, defaultdict
from dataclasses import dataclass

SHIFT, END, BREAKDOWN, ABANDON, MOVE, ARRIVE, BATCH = range(7)


@dataclass(eq=False)
class Visit:
    customer: int
    kind: str
    priority: int
    station: str
    arrival: int
    service: int
    left: int
    place: tuple
    state: str = "waiting"
    start: int | None = None
    end: int | None = None
    wait: int = 0
    held: int = 0
    server: int | None = None
    bound_for: list | None = None
    held_order: tuple = ()


def level(roster, time):
    if isinstance(roster, int):
        return roster
    return [count for start, count in roster["points"] if start <= time % roster["repeat"]][-1]


def for_class(value, kind):
    return value["by_class"][kind] if isinstance(value, dict) and "by_class" in value else value


def stations_of(target):
    return target["shortest"] if isinstance(target, dict) else [target]


def urgency(visit):
    return visit.priority, visit.arrival, visit.customer


class Reference:
    """`paths` has the stations that each customer visited in simrun. It settles only what is drawn at random."""

    def __init__(self, model, logs, paths):
        self.stations, self.resources, self.paths = model["stations"], model.get("resources", {}), paths
        self.now, self.expired = 0, None
        self.agenda, self.serial, self.numbers = [], itertools.count(), itertools.count(1)
        self.visits, self.present, self.down = [], [], set()
        self.integrals = defaultdict(float)
        self.features = Counter()
        self.servers = {}
        for name, station in self.stations.items():
            self.change_shift(name)
            if "failures" in station:
                for server in range(max(level(station["servers"], t) for t in range(100))):
                    self.schedule(station["failures"]["up"], BREAKDOWN, self.break_or_repair, name, server)
        for roster in self.resources.values():
            self.change_resource(roster)
        for source in model["arrivals"]:
            self.schedule_arrival(source["to"], sorted(logs[source["file"]], key=lambda row: row["time"]))

    def schedule(self, delay, phase, action, *arguments):
        self.agenda.append((self.now + delay, phase, next(self.serial), action, arguments))

    def cancel(self, action, visit):
        self.agenda = [entry for entry in self.agenda if entry[3:] != (action, (visit,))]

    def run(self, stop, until_empty=False):
        while self.agenda and min(self.agenda)[0] <= stop:
            if until_empty and not self.present and all(entry[1] not in (MOVE, ARRIVE) for entry in self.agenda):
                return
            entry = min(self.agenda)
            self.agenda.remove(entry)
            self.advance(entry[0])
            entry[3](*entry[4])
            if not any(time == self.now and phase < ABANDON for time, phase, *_ in self.agenda):
                self.allocate()
        if not until_empty:
            self.advance(stop)

    def advance(self, time):
        elapsed, self.now = time - self.now, time
        if elapsed == 0:
            return
        for name in self.stations:
            working = {visit.server for visit in self.at(name, "service") if (name, visit.server) not in self.down}
            up = sum((name, server) not in self.down for server in range(self.servers[name]))
            for key, value in (("busy", len(working)), ("duty", max(self.servers[name], len(self.engaged(name)))),
                               ("held", len({visit.server for visit in self.at(name, "held")})),
                               ("up", up), ("rostered", self.servers[name])):
                self.integrals[name, key] += elapsed * value
        for name, roster in self.resources.items():
            self.integrals[name, "busy"] += elapsed * self.in_use(name)
            self.integrals[name, "duty"] += elapsed * max(self.in_use(name), level(roster, time - elapsed))
        for visit in self.present:
            visit.wait += elapsed * (visit.state == "waiting")
            visit.held += elapsed * (visit.state == "held")
            visit.left -= elapsed * (visit.state == "service" and (visit.station, visit.server) not in self.down)

    def at(self, name, *states):
        return [visit for visit in self.present if visit.station == name and (not states or visit.state in states)]

    def engaged(self, name):
        return {visit.server for visit in self.at(name, "service", "held")}

    def served_by(self, name, server):
        return sorted((visit for visit in self.at(name, "service") if visit.server == server), key=lambda v: v.place)

    def in_use(self, resource):
        return sum(station.get("needs", {}).get(resource, 0) * len({visit.server for visit in self.at(name, "service")})
                   for name, station in self.stations.items())

    def is_full(self, name, without=None):
        return sum(visit is not without for visit in self.at(name)) >= self.stations[name].get("capacity", 1e9)

    def holds_back(self, name):
        return self.stations[name].get("when_full") == "wait"

    def is_plain(self, name):
        station = self.stations[name]
        targets = [target for routes in station["routes"]["by_class"].values() for key, value in routes.items()
                   for target in (value if key == "shortest" else [key])]
        return not (station.keys() & {"needs", "preempt", "failures", "batch"}
                    or any(map(self.holds_back, [name, *targets])))

    def line(self, name):
        discipline = self.stations[name]["discipline"]
        line = sorted(self.at(name, "waiting"), key=lambda v: (v.priority if discipline == "priority" else 0, v.place))
        return line[::-1] if discipline == "lifo" else line

    def schedule_change(self, roster, action, argument):
        if isinstance(roster, dict):
            starts = [start for start, _ in roster["points"]]
            delay = next(d for d in itertools.count(1) if (self.now + d) % roster["repeat"] in starts)
            self.schedule(delay, SHIFT, action, argument)

    def change_shift(self, name):
        self.servers[name] = level(self.stations[name]["servers"], self.now)
        self.serve_plain(name)
        self.schedule_change(self.stations[name]["servers"], self.change_shift, name)

    def change_resource(self, roster):
        self.schedule_change(roster, self.change_resource, roster)

    def break_or_repair(self, name, server):
        self.down ^= {(name, server)}
        is_down = (name, server) in self.down
        for first in self.served_by(name, server)[:1]:
            self.features["breakdown in service"] += 1
            self.cancel(self.end_service, first)
            if not is_down:
                self.schedule(first.left, END, self.end_service, first)
        spell = self.stations[name]["failures"]["repair" if is_down else "up"]
        self.schedule(spell, BREAKDOWN, self.break_or_repair, name, server)

    def schedule_arrival(self, to, rows):
        if rows:
            self.schedule(rows[0]["time"] - self.now, ARRIVE, self.arrive, to, rows)

    def arrive(self, to, rows):
        row, customer = rows[0], next(self.numbers)
        self.enter(customer, row["class"], row["priority"], self.shortest(customer, stations_of(to)), row)
        self.schedule_arrival(to, rows[1:])

    def drawn_station(self, customer):
        path, visited = self.paths.get(customer, []), sum(visit.customer == customer for visit in self.visits)
        return path[visited] if visited < len(path) else None

    def shortest(self, customer, names):
        fewest = [name for name in names if len(self.at(name)) == min(len(self.at(other)) for other in names)]
        self.features["shortest"] += len(fewest) < len(names)
        return self.drawn_station(customer) if self.drawn_station(customer) in fewest else fewest[0]

    def enter(self, customer, kind, priority, name, row=None):
        station = self.stations[name]
        service, patience = ((row or {}).get(key) or for_class(station.get(key), kind)
                             for key in ("service", "patience"))
        visit = Visit(customer, kind, priority, name, self.now, service, service, (1, next(self.serial)))
        self.visits.append(visit)
        if self.is_full(name):
            visit.state, visit.end = "blocked", self.now
            return
        self.present.append(visit)
        if patience not in (None, "never"):
            self.schedule(patience, ABANDON, self.abandon, visit)
        if "batch" in station:
            self.schedule(station["batch"]["max_wait"], BATCH, self.expire)
        self.serve_plain(name)

    def expire(self):
        self.expired = self.now

    def free_server(self, name):
        station, waiting = self.stations[name], self.at(name, "waiting")
        if not waiting or len(self.engaged(name)) >= self.servers[name]:
            return None
        if "batch" in station and len(waiting) < station["batch"]["size"]:
            due = min(visit.arrival for visit in waiting) + station["batch"]["max_wait"]
            if due >= self.now and due != self.expired:
                return None
        for resource, amount in station.get("needs", {}).items():
            if self.in_use(resource) + amount > level(self.resources[resource], self.now):
                self.features["wait for a resource"] += 1
                return None
        return next((server for server in range(self.servers[name])
                     if server not in self.engaged(name) and (name, server) not in self.down), None)

    def victim(self, name):
        station, line = self.stations[name], self.line(name)
        if "preempt" not in station or not line or self.servers[name] == 0:
            return None
        if any(level(self.resources[key], self.now) < amount for key, amount in station.get("needs", {}).items()):
            return None
        return max((visit for visit in self.at(name, "service")
                    if visit.priority > line[0].priority and (name, visit.server) not in self.down
                    and ("failures" not in station or visit.server < self.servers[name])), key=urgency, default=None)

    def begin(self, name, server):
        batch = self.line(name)[:self.stations[name].get("batch", {"size": 1})["size"]]
        self.features["batch"] += len(batch) > 1
        for position, visit in enumerate(batch):
            visit.state, visit.server, visit.place = "service", server, (position,)
            visit.start = self.now if visit.start is None else visit.start
            self.cancel(self.abandon, visit)
        self.schedule(batch[0].left, END, self.end_service, batch[0])

    def serve_plain(self, name):
        while self.is_plain(name) and self.free_server(name) is not None:
            self.begin(name, self.free_server(name))

    def most_urgent(self, choose):
        names = [name for name in self.stations if choose(name) is not None]
        return min(names, key=lambda name: urgency(self.line(name)[0]), default=None)

    def allocate(self):
        while name := self.most_urgent(self.free_server):
            self.begin(name, self.free_server(name))
        while name := self.most_urgent(self.victim):
            visit, how = self.victim(name), self.stations[name]["preempt"]
            self.features[how] += 1
            self.cancel(self.end_service, visit)
            visit.state, visit.place = "waiting", (0, -next(self.serial))
            visit.left = visit.service if how == "restart" else visit.left
            self.begin(name, visit.server)

    def leave(self, visit, outcome):
        visit.state, visit.end = outcome, self.now
        self.present.remove(visit)
        self.serve_plain(visit.station)

    def abandon(self, visit):
        self.leave(visit, "abandoned")
        self.admit([visit.station])

    def end_service(self, first):
        batch = self.served_by(first.station, first.server)
        for visit in batch:
            self.send_on(visit)
        self.admit([first.station])

    def send_on(self, visit):
        routes = dict(self.stations[visit.station]["routes"]["by_class"][visit.kind])
        if routes.pop(visit.station, None) and self.drawn_station(visit.customer) == visit.station:
            routes = {visit.station: 1}
        names = routes.get("shortest", list(routes))
        if not any(map(self.holds_back, names)):
            self.leave(visit, "served")
            if names:
                self.schedule(0, MOVE, self.move, visit, names)
        elif open_names := [name for name in names if not (self.holds_back(name) and self.is_full(name, visit))]:
            self.leave(visit, "served")
            self.move(visit, open_names)
        else:
            self.features["held"] += 1
            visit.state, visit.bound_for, visit.held_order = "held", names, (self.now, next(self.serial))

    def move(self, visit, names):
        self.enter(visit.customer, visit.kind, visit.priority, self.shortest(visit.customer, names))

    def admit(self, names):
        for name in names:
            while not self.is_full(name):
                held = [visit for visit in self.present if visit.state == "held" and name in visit.bound_for]
                if not held:
                    break
                visit = min(held, key=lambda each: each.held_order)
                self.leave(visit, "served")
                self.move(visit, [name])
                names.append(visit.station)
