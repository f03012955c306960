"""Drives a headless Chromium through ChromeDriver, to open local files."""
import base64
import http.client
import json
import os
import re
import shutil
import subprocess
import tempfile

FLAGS = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
         "--disable-component-update", "--disable-sync", "--disable-dev-shm-usage", "--no-proxy-server",
         "--host-resolver-rules=MAP * ~NOTFOUND"]
KEYS = {"Tab": "\ue004", "Enter": "\ue007", "Left": "\ue012", "Up": "\ue013", "Right": "\ue014", "End": "\ue010"}


def program(*names):
    for name in names:
        if path := shutil.which(name):
            return path
    raise FileNotFoundError(f"{names[0]} is not installed; 'scripts/packages test' installs it")


class Browser:
    def __init__(self):
        self.profile = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
        self.driver = subprocess.Popen([program("chromedriver"), "--port=0"], stdout=subprocess.PIPE, text=True)
        self.session = ""
        try:
            self.port = next(int(found[1]) for line in self.driver.stdout
                             if (found := re.search(r"successfully on port (\d+)", line)))
            # Chromium will not start its sandbox as root.
            flags = [*FLAGS, f"--user-data-dir={self.profile.name}", *(["--no-sandbox"] if os.geteuid() == 0 else [])]
            wanted = {"goog:chromeOptions": {"binary": program("chromium", "chromium-browser"), "args": flags},
                      "goog:loggingPrefs": {"browser": "ALL", "performance": "ALL"}}
            self.session = "/" + self.call("", {"capabilities": {"alwaysMatch": wanted}})["sessionId"]
        except BaseException:
            self.close()
            raise

    def close(self):
        try:
            if self.session:
                self.call("", method="DELETE")
        finally:
            self.driver.terminate()
            self.driver.communicate()
            self.profile.cleanup()

    def call(self, path, body=None, method="POST"):
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=120)
        try:
            connection.request(method, f"/session{self.session}{path}", None if body is None else json.dumps(body))
            response = connection.getresponse()
            value = json.load(response)["value"]
        finally:
            connection.close()
        if response.status != 200:
            raise RuntimeError(value["message"])
        return value

    def devtools(self, command, **parameters):
        return self.call("/goog/cdp/execute", {"cmd": command, "params": parameters})

    def open(self, path, width=1200, height=900, scheme="light"):
        self.devtools("Emulation.setDeviceMetricsOverride", width=width, height=height, deviceScaleFactor=1,
                      mobile=width < 500)
        self.devtools("Emulation.setEmulatedMedia", features=[{"name": "prefers-color-scheme", "value": scheme}])
        self.call("/url", {"url": "about:blank"})
        self.console()
        self.requests()
        self.call("/url", {"url": path.as_uri()})

    def value(self, expression):
        """Of a JavaScript expression, or of the promise that it gives."""
        return self.call("/execute/sync", {"script": "return " + expression, "args": []})

    def wait_until(self, condition):
        self.value(f"new Promise(function look(done) {{ ({condition}) ? done() : setTimeout(look, 20, done) }})")

    def press(self, *keys):
        strokes = [{"type": kind, "value": KEYS.get(key, key)} for key in keys for kind in ("keyDown", "keyUp")]
        self.call("/actions", {"actions": [{"type": "key", "id": "keys", "actions": strokes}]})

    def mouse(self, *steps):
        """Each step is a place in the window, or "down" or "up"."""
        moves = [{"type": "pointer" + step.title(), "button": 0} if isinstance(step, str) else
                 {"type": "pointerMove", "x": round(step[0]), "y": round(step[1])} for step in steps]
        self.call("/actions", {"actions": [{"type": "pointer", "id": "mouse", "actions": moves}]})

    def console(self):
        """What was logged since the last call."""
        return [entry["message"] for entry in self.call("/se/log", {"type": "browser"})]

    def requests(self):
        """The addresses that were asked for since the last call, but for those that hold their own data."""
        events = [json.loads(entry["message"])["message"] for entry in self.call("/se/log", {"type": "performance"})]
        urls = [event["params"]["request"]["url"] for event in events if event["method"] == "Network.requestWillBeSent"]
        return [url for url in urls if not url.startswith("data:")]

    def screenshot(self):
        return base64.b64decode(self.call("/screenshot", method="GET"))
