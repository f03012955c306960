"""Drives a headless Chromium through ChromeDriver, or Firefox through its own Marionette, to open local files."""
import base64
import http.client
import itertools
import json
import os
import re
import shutil
import socket
import subprocess
import tempfile
import time
from pathlib import Path

FLAGS = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
         "--disable-component-update", "--disable-sync", "--disable-dev-shm-usage", "--no-proxy-server",
         "--host-resolver-rules=MAP * ~NOTFOUND"]
PREFERENCES = {"marionette.port": 0, "network.dns.disabled": True, "network.proxy.type": 0,
               "network.captive-portal-service.enabled": False, "network.connectivity-service.enabled": False,
               "dom.ipc.processPrelaunch.enabled": False, "browser.newtab.preload": False}
KEYS = {"Tab": "\ue004", "Enter": "\ue007", "Left": "\ue012", "Up": "\ue013", "Right": "\ue014", "End": "\ue010"}


def program(*names):
    for name in names:
        if path := shutil.which(name):
            return path
    raise FileNotFoundError(f"{names[0]} is not installed; 'scripts/packages test' installs it")


class Browser:
    """What is the same in both."""

    def wait_until(self, condition):
        self.value(f"new Promise(function look(done) {{ ({condition}) ? done() : setTimeout(look, 20, done) }})")

    def press(self, *keys):
        strokes = [{"type": kind, "value": KEYS.get(key, key)} for key in keys for kind in ("keyDown", "keyUp")]
        self.act({"type": "key", "id": "keys", "actions": strokes})

    def mouse(self, *steps):
        """Each step is a place in the window, or "down" or "up"."""
        moves = [{"type": "pointer" + step.title(), "button": 0} if isinstance(step, str) else
                 {"type": "pointerMove", "x": round(step[0]), "y": round(step[1])} for step in steps]
        self.act({"type": "pointer", "id": "mouse", "actions": moves})


class Chromium(Browser):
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

    def act(self, source):
        self.call("/actions", {"actions": [source]})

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


class Firefox(Browser):
    def __init__(self):
        self.profile = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
        folder = Path(self.profile.name)
        (folder / "user.js").write_text("".join(f'user_pref("{name}", {json.dumps(value)});\n'
                                                for name, value in PREFERENCES.items()))
        # System access lets the tests read the console, and choose the colour scheme and the size of the page.
        command = [program("firefox-esr", "firefox"), "--headless", "--no-remote", "--marionette",
                   "--remote-allow-system-access", "--profile", folder]
        self.process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL,
                                        env={**os.environ, "HOME": str(folder)})
        self.stream = None
        try:
            with socket.create_connection(("127.0.0.1", self.port(folder)), timeout=120) as connection:
                self.stream = connection.makefile("rwb")
            self.receive()
            self.call("WebDriver:NewSession")
            self.call("WebDriver:SetWindowRect", width=1400, height=1200)
        except BaseException:
            self.close()
            raise

    def port(self, folder):
        for _ in range(1200):
            if (folder / "MarionetteActivePort").exists() and (text := (folder / "MarionetteActivePort").read_text()):
                return int(text)
            if self.process.poll() is not None:
                break
            time.sleep(0.1)
        raise RuntimeError("Firefox did not start")

    def close(self):
        if self.stream:
            self.stream.close()
        self.process.terminate()
        self.process.wait()
        self.profile.cleanup()

    def receive(self):
        """A message is its length, a colon, and JSON."""
        length = b"".join(itertools.takewhile(bytes.isdigit, iter(lambda: self.stream.read(1), b"")))
        return json.loads(self.stream.read(int(length)))

    def call(self, command, **parameters):
        message = json.dumps([0, 1, command, parameters]).encode()
        self.stream.write(b"%d:%s" % (len(message), message))
        self.stream.flush()
        _, _, error, result = self.receive()
        if error:
            raise RuntimeError(error["message"])
        return result.get("value")

    def in_the_window(self, script, *arguments):
        """Runs a script in the browser's own window, round the page."""
        self.call("Marionette:SetContext", value="chrome")
        try:
            return self.call("WebDriver:ExecuteScript", script=script, args=arguments)
        finally:
            self.call("Marionette:SetContext", value="content")

    def open(self, path, width=1200, height=900, scheme="light"):
        self.call("WebDriver:Navigate", url="about:blank")
        self.in_the_window("""const [maxWidth, maxHeight, isLight] = arguments;
            Services.prefs.setIntPref("layout.css.prefers-color-scheme.content-override", isLight);
            Object.assign(gBrowser.selectedBrowser.style, {maxWidth, maxHeight})""",
                           f"{width}px", f"{height}px", int(scheme == "light"))
        self.console()
        self.call("WebDriver:Navigate", url=path.as_uri())

    def value(self, expression):
        return self.call("WebDriver:ExecuteScript", script="return " + expression, args=[], sandbox=None)

    def act(self, source):
        self.call("WebDriver:PerformActions", actions=[source])

    def console(self):
        return self.in_the_window("""const all = Services.console.getMessageArray().map((each) => each.message);
            Services.console.reset();
            return all.filter((text) => text.includes("file://"))""")

    def requests(self):
        """The page, and what it has loaded."""
        return self.value("[location.href, ...performance.getEntriesByType('resource').map((each) => each.name)]")

    def screenshot(self):
        return base64.b64decode(self.call("WebDriver:TakeScreenshot", full=False))
