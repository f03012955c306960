"""The queue model as an analyst meets it: logs, refusals, warnings, the summary and the customers' file."""
import json
import unittest

from harness import CommandTest, changed


def network(arrivals, stations, stop=None, **more):
    model = {"type": "queue", "arrivals": arrivals, "stations": stations, **more}
    return {"model": model, "time": {"stop": stop} if stop else {}}


def exponential(mean):
    return {"exponential": {"mean": mean}}


def shift(start, end, count=1):
    return {"points": [["00:00", 0], [start, count], [end, 0]], "repeat": "24 h"}


FOUR = network([{"to": "desk", "interval": "1 min", "until": "4 min", "class": "walk_in"}],
               {"desk": {"service": "2.5 min", "capacity": 2, "wait_target": "1 min"}}, "8 min")


class Logs(CommandTest):
    def replay(self, log, source=None, station=None, **options):
        self.save(log, "calls.csv")
        scenario = network([{"to": "desk", "file": "calls.csv", **(source or {})}], {"desk": station or {}})
        return self.simrun(self.save(scenario), "--summary", "-", **options)

    def results(self, *arguments):
        return json.loads(self.replay(*arguments).stdout)["results"]

    def test_dates_in_any_order_count_from_the_earliest(self):
        for times in (["2024-03-04 09:01:00", "2024-03-04 09:00:00", "2024-03-04 09:00:30"],
                      ["2024-03-04T09:01:00+01:00", "2024-03-04T08:00:00Z", "2024-03-04T09:00:30+01:00"],
                      ["4 Mar 2024 9:01 AM", "4 Mar 2024 9:00 AM", "4 Mar 2024 9:00:30 AM"],
                      ["3/4/24 9:01 AM", "3/4/24 9:00 AM", "3/4/24 9:00:30 AM"],
                      ["04.03.2024 09:01", "04.03.2024 09:00", "04.03.2024 09:00:30"],
                      ["1709542860", "1709542800", "1709542830"]):
            rows = zip(times, ["Tech support", "Sales", "Sales"], ["0:00:10", "0:01:40", "0:00:20"])
            log = "Started;Skill;Talk\r\n" + "".join(";".join(row) + "\r\n" for row in rows)
            results = self.results(log, {"time": "Started", "class": "Skill", "service": "Talk"})
            self.assertEqual([results["desk.Sales.mean_wait"], results["desk.Tech support.mean_wait"]], [35, 60], times)

    def test_the_order_of_day_and_month_is_shown_or_stated_but_not_guessed(self):
        def days(first, second, **source):
            return self.results(f"time\n{first} 12:00\n{second} 12:00\n", source, {"service": 0})["final.t"] / 86400
        self.assertEqual([days("12/03/2024", "13/03/2024"), days("3/12/2024", "3/13/2024")], [1, 1])
        self.assertEqual(days("03/04/2024", "04/04/2024", date_order="month_first"), 31)
        self.assertEqual(days("03/04/2024", "04/04/2024", date_order="day_first", origin="2024-04-01"), 3.5)
        for log, message in {"time\n03/04/2024\n04/04/2024\n": "calls.csv:3: '04/04/2024' may have the day or the",
                             "time\n13/04/2024\n04/14/2024\n": "csv:3: the column 'time' has '04/14/2024'"}.items():
            self.assertIn(message, self.replay(log, {}, {"service": 0}, code=2).stderr)

    def test_days_and_times_of_day_in_two_columns_run_past_midnight(self):
        for first, second in (("2024-03-31", "2024-04-01"), ("3/31/2024", "4/1/2024")):
            results = self.results(f"Date,Time,service\n{first},23:59:00,90\n{second},00:00:10,60\n")
            self.assertEqual([results["desk.mean_wait"], results["final.t"]], [10, 150])

    def test_times_of_day_alone_that_seem_to_pass_midnight_draw_a_warning(self):
        self.assertIn("more than 12 h in line 3", self.replay("time,service\n23:58:00,1\n00:01:00,1\n").stderr)

    def test_two_dated_logs_share_one_origin(self):
        self.save("time\n2024-03-04 09:00\n", "early.csv")
        self.save("time\n2024-03-04 09:05\n", "late.csv")
        early, late = ({"to": "s", "file": name} for name in ("early.csv", "late.csv"))
        results = self.summary(self.save(network([early, late], {"s": {"service": 1}})))["results"]
        self.assertEqual(results["final.t"], 301)
        refused = self.simrun(self.save(network([late, early], {"s": {"service": 1}})), code=2)
        self.assertIn("give each an 'origin'", refused.stderr)

    def test_a_roster_in_clock_times_counts_from_midnight(self):
        station = {"servers": shift("09:00", "17:00")}
        results = self.results("time,service [min]\n2024-03-04 08:40,2\n2024-03-05 08:50,2\n", {}, station)
        self.assertEqual([results["desk.mean_wait"], results["final.t"]], [900, 33 * 3600 + 120])
        refused = self.replay("time,service\n2024-03-04 08:40+01:00,2\n", {}, station, code=2)
        self.assertIn("origin: is required", refused.stderr)

    def test_an_empty_cell_falls_back_on_the_station(self):
        log = "time,service,patience\n0,,\n1,5,3\n2,5,NA\n"
        results = self.results(log, {}, {"service": 10})
        self.assertEqual([results["desk.abandoned"], results["final.t"]], [1, 15])
        self.assertEqual(self.results(log, {"service": "", "patience": ""}, {"service": 10})["final.t"], 30)

    def test_a_faulty_row_is_named(self):
        for log, message in {"time,service\n0,1\n1,-2\n": "calls.csv:3: the column 'service' must not be negative",
                             "time,service\n0,1\n1,\n": "calls.csv:3: the column 'service' is empty",
                             "time,service\n0,2024-03-04\n": "holds dates",
                             "time\n0\n": "stations.desk.service: is required",
                             "time,service\n-5,1\n": "has no row within the run",
                             "time,class\n" + "".join(f"{i},c{i}\n" for i in range(300)): "than 200 classes"}.items():
            self.assertIn(message, self.replay(log, code=2).stderr)


class Refusals(CommandTest):
    def test_what_cannot_be_meant(self):
        arrivals = [{"to": "s", "rate": 1, "class": "red"}, {"to": "s", "rate": 1, "class": "green"}]
        resources = {"nurse": 2, "porter": shift("06:00", "09:00")}
        for station, message in [
            ({"service": {"by_class": {"red": 1, "gren": 1}}}, "there is no class 'gren'; did you mean 'green'?"),
            ({"service": {"by_class": {"red": 1}}}, "service.by_class: misses the class 'green'"),
            ({"patience": {"by_class": {"red": 1}}}, "patience.by_class: misses the class 'green'"),
            ({"routes": {"by_class": {"green": {}}}}, "routes.by_class: misses the class 'red'"),
            ({"routes": {"shortest": ["s", "z"]}}, "there is no station 'z'"),
            ({"routes": {"shortst": ["s"]}}, "did you mean 'shortest'?"),
            ({"routes": {"s": 1, "shortest": ["s"]}}, "gets nobody"),
            ({"needs": {"nurses": 1}}, "there is no resource 'nurses'"),
            ({"needs": {"nurse": 3}}, "can never be met"),
            ({"needs": {"porter": 1}, "servers": shift("09:00", "17:00")}, "never on duty at one time"),
            ({"preempt": "resume"}, "needs \"discipline\": \"priority\""),
            ({"preempt": "resume", "discipline": "priority", "batch": {"size": 2}}, "does not go with 'batch'"),
            ({"batch": {"size": 3}, "capacity": 2}, "no batch would ever be full"),
            ({"when_full": "wait", "capacity": 0}, "would wait for ever"),
            ({"failures": {"up": 0, "repair": 1}}, "must be above 0"),
        ]:
            scenario = network(arrivals, {"s": {"service": 1, **station}}, 10, resources=resources)
            self.assertIn(message, self.simrun(self.save(scenario), code=2).stderr)

    def test_by_class_needs_only_the_classes_that_can_arrive(self):
        self.simrun(self.save(network(
            [{"to": "a", "rate": 1, "class": "red"}, {"to": "b", "rate": 1}],
            {"a": {"service": {"by_class": {"red": 0.1}}, "routes": {"b": 1}}, "b": {"service": 0.1}}, 10)))

    def test_stations_keep_the_names_that_the_format_has_since_taken(self):
        results = self.summary(self.save(network(
            [{"to": "network", "interval": 1, "until": 2}],
            {"network": {"service": 3, "routes": {"shortest": 1}},
             "shortest": {"service": 1, "routes": {"by_class": 1}}, "by_class": {"service": 1}})))["results"]
        self.assertEqual([results["network.mean_wait"], results["by_class.served"]], [1, 2])


class Ends(CommandTest):
    def test_a_deadlock_names_the_loop_and_the_time(self):
        def full(to):
            return {"service": 2, "capacity": 1, "when_full": "wait", "routes": {to: 1}}
        scenario = network([{"to": "feed", "interval": 1}], {"feed": full("a"), "a": full("b"), "b": full("a")}, 100)
        self.assertIn("deadlock at t = 7: the stations 'a' and 'b' are full",
                      self.simrun(self.save(scenario), code=3).stderr)

    def test_a_server_that_is_down_through_every_shift_fails_a_run_with_no_stop_time(self):
        station = {"service": 1, "servers": {"points": [[0, 0], [1, 1]], "repeat": 2},
                   "failures": {"up": 1, "repair": 1}}
        scenario = network([{"to": "s", "interval": 1, "until": 1}], {"s": station})
        self.assertIn("down whenever they are on duty", self.simrun(self.save(scenario), code=3).stderr)

    def test_breakdowns_do_not_prolong_a_run_whose_last_batch_never_fills(self):
        oven = {"service": 2, "batch": {"size": 3}, "failures": {"up": 50, "repair": 1}}
        scenario = network([{"to": "oven", "interval": 1, "until": 4}], {"oven": oven})
        results = self.summary(self.save(scenario))["results"]
        self.assertEqual([results["final.t"], results["oven.served"], results["oven.remaining"]], [5, 3, 1])


class Rosters(CommandTest):
    def test_a_point_that_closes_the_cycle_never_holds(self):
        roster = {"points": [[0, 1], ["1/3", 5]], "repeat": "1/3"}
        station = {"service": 2, "servers": roster, "failures": {"up": 1000, "repair": 1}}
        results = self.summary(self.save(network([{"to": "s", "interval": 1, "until": 50}], {"s": station})))["results"]
        self.assertEqual(results["final.t"], 101)


class Unstable(CommandTest):
    def test_it_warns_of_overload_and_of_nothing_else(self):
        def pair(**more):
            return {name: {"service": exponential(1), **more} for name in "ab"}
        to_a, to_b, to_either = ({"to": to, "rate": "load"} for to in ("a", "b", {"shortest": ["a", "b"]}))
        breakdowns = {"up": exponential(6), "repair": exponential(2)}
        for limit, arrivals, stations in [
            (0.75, [to_a], pair(failures=breakdowns)),
            (4, [to_a], pair(batch={"size": 4})),
            (2, [to_either], pair()),
            (0.5, [to_a, to_b], pair(needs={"nurse": 2})),
            (1, [to_a], pair(servers={"points": [[0, 2], [5, 0]], "repeat": 10})),
            (0.5, [{**to_a, "class": "x"}, {**to_a, "class": "y"}],
             {"a": {"service": {"by_class": {"x": 0.5, "y": 1.5}}}}),
        ]:
            for share, codes in ((0.9, []), (1.2, ["unstable"])):
                scenario = changed(network(arrivals, stations, 3000, resources={"nurse": 2}),
                                   parameters={"load": share * limit})
                warnings = self.summary(self.save(scenario))["warnings"]
                self.assertEqual(sorted({each["code"] for each in warnings}), codes, (share, stations))

    def test_a_station_that_blocking_spares_is_not_named(self):
        stations = {"a": {"service": exponential(0.5), "capacity": 1, "routes": {"b": 1}},
                    "b": {"service": exponential(0.5), "capacity": 1, "when_full": "wait", "routes": {"c": 1}},
                    "c": {"service": exponential(0.7)}}
        self.assertEqual(self.summary(self.save(network([{"to": "a", "rate": 2}], stations, 3000)))["warnings"], [])


class Outputs(CommandTest):
    def test_customers_has_a_row_for_each_visit(self):
        self.assertEqual(self.simrun(self.save(FOUR), "--customers", "-").stdout.splitlines(),
                         ["customer,class,station,arrival,start,end,wait,held,outcome",
                          "3,walk_in,desk,180,,180,0,0,blocked",
                          "1,walk_in,desk,60,60,210,0,0,served",
                          "2,walk_in,desk,120,210,360,90,0,served",
                          "4,walk_in,desk,240,360,,120,0,remaining"])

    def test_customers_needs_one_run_of_a_queue(self):
        study = self.save(changed(FOUR, study={"replications": 2}))
        self.assertIn("--member", self.simrun(study, "--customers", "v.csv", code=2).stderr)
        self.simrun(study, "--customers", "v.csv", "--member", "1")
        self.assertEqual(len(self.read("v.csv").splitlines()), 5)
        self.assertIn("'queue'", self.simrun(self.save({"model": "derby"}), "--customers", "v.csv", code=2).stderr)

    def test_the_summary_is_one_table_and_then_the_users_own_results(self):
        printed = self.simrun(self.save(changed(FOUR, measure={"most": {"max": "desk.waiting"}})), "-o", "t.csv").stderr
        lines = [" ".join(word for word in line.split() if "±" not in word) for line in printed.splitlines()]
        self.assertEqual(lines[1:5], ["arrived lost remain served busy wait p90 wait on target time p90 time",
                                      "per hour % min min % min min",
                                      "desk 4 1 1 15.00 87.5 1.17 2.00 25.0 3.25",
                                      "walk_in 4 1 1 15.00 87.5 1.17 2.00 25.0 3.25"])
        self.assertEqual(lines[-1], "most 1")

    def test_a_unit_chosen_for_a_result_goes_for_its_column(self):
        printed = self.simrun(self.save(changed(FOUR, output={"units": {"desk.mean_wait": "s"}})), "-o", "t.csv").stderr
        self.assertRegex(printed, r"desk .* 87.5 +70.0 +2.00 ")

    def test_further_columns_follow_a_change_of_shift_that_the_default_table_passes_over(self):
        scenario = network([{"to": "s", "interval": 1, "until": 1}],
                           {"s": {"service": 2, "servers": {"points": [[0, 0], [5, 1]]}}}, 9)
        self.assertEqual(self.simrun(self.save(scenario)).stdout.split(), ["t,s", "0,0", "1,1", "7,0", "9,0"])
        scenario["output"] = {"columns": ["s.waiting", "s.busy"]}
        self.assertEqual(self.simrun(self.save(scenario)).stdout.split(),
                         ["t,s.waiting,s.busy", "0,0,0", "1,1,0", "5,0,1", "7,0,0", "9,0,0"])

    def test_a_studys_baseline_from_before_a_result_existed_still_judges(self):
        study = self.save(changed(FOUR, study={"sweep": {"stations.desk.servers": [1, 2]}}, baseline="old.csv"))
        for served, code in ((4, 0), (3, 1)):
            self.save(f"member,desk.arrived\n0,4\n1,{served}\n", "old.csv")
            self.assertIn("not in the baseline", self.simrun(study, code=code).stderr)

    def test_a_staffing_sweep_draws_the_service_level(self):
        self.simrun(self.save(changed(FOUR, study={"sweep": {"stations.desk.servers": [1, 2]}})), "--plot", "p.svg")
        self.assertIn("desk.service_level", self.read("p.svg"))


if __name__ == "__main__":
    unittest.main()
