"""Drives a headless Firefox through Marionette on loopback, which needs no other package."""
import base64
import json
import os
import pathlib
import socket
import subprocess
import tempfile
import time

from browser import PATIENCE, Browser

PREFERENCES = {
    "marionette.port": 0,  # It chooses a free one, and writes it into the profile.
    "network.dns.disabled": True,
    "services.settings.server": "data:,#remote-settings-dummy/v1",
    "browser.region.network.url": "",
    "media.gmp-manager.url": "",
    "browser.startup.homepage_override.mstone": "ignore",
    "browser.startup.page": 0,
    "dom.ipc.processPrelaunch.enabled": False,
    "app.update.disabledForTesting": True,
    **dict.fromkeys([
        "app.normandy.enabled", "app.update.auto", "browser.newtabpage.enabled",
        "browser.safebrowsing.downloads.enabled", "browser.safebrowsing.malware.enabled",
        "browser.safebrowsing.phishing.enabled", "browser.search.update",
        "datareporting.healthreport.uploadEnabled", "datareporting.policy.dataSubmissionEnabled",
        "datareporting.usage.uploadEnabled", "dom.push.connection.enabled",
        "extensions.getAddons.cache.enabled", "extensions.systemAddon.update.enabled",
        "extensions.update.enabled", "general.smoothScroll", "media.gmp-manager.updateEnabled",
        "network.captive-portal-service.enabled", "network.connectivity-service.enabled",
        "toolkit.telemetry.enabled", "toolkit.telemetry.unified"], False),
}
KEYS = {"Enter": "\ue006", "Shift": "\ue008", "Escape": "\ue00c", "ArrowLeft": "\ue012",
        "ArrowUp": "\ue013", "ArrowRight": "\ue014", "ArrowDown": "\ue015"}


class Firefox(Browser):
    def __init__(self, width=1280, height=800):
        self.folder = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
        profile = pathlib.Path(self.folder.name)
        (profile / "user.js").write_text("".join(
            f'user_pref("{name}", {json.dumps(value)});\n' for name, value in PREFERENCES.items()))
        self.process = subprocess.Popen(
            ["firefox-esr", "--headless", "--marionette", "--no-remote", "--profile", profile],
            env=dict(os.environ, HOME=str(profile), MOZ_CRASHREPORTER_DISABLE="1",
                     MOZ_REMOTE_SETTINGS_DEVTOOLS="1"),
            stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        try:
            self.connect(profile / "MarionetteActivePort")
            self.call("NewSession")
            self.call("SetTimeouts", script=PATIENCE * 1000)
            bars = self.value("outerHeight - innerHeight")
            self.call("SetWindowRect", width=width, height=height + bars)
        except BaseException:
            self.__exit__()
            raise

    def connect(self, port):
        deadline = time.monotonic() + PATIENCE
        while not (port.exists() and port.read_text()):
            assert self.process.poll() is None and time.monotonic() < deadline, "no Firefox"
            time.sleep(0.05)
        with socket.create_connection(("127.0.0.1", int(port.read_text())), PATIENCE) as connection:
            self.stream = connection.makefile("rwb")
        self.receive()

    def receive(self):
        length = b""
        while (digit := self.stream.read(1)) != b":":
            assert digit, "Firefox has ended"
            length += digit
        return json.loads(self.stream.read(int(length)))

    def call(self, command, **params):
        request = json.dumps([0, 1, f"WebDriver:{command}", params]).encode()
        self.stream.write(b"%d:%s" % (len(request), request))
        self.stream.flush()
        _, _, error, result = self.receive()
        assert not error, error
        return result

    def open(self, url):
        self.call("Navigate", url="about:blank")  # A new fragment alone would not load the page.
        self.call("Navigate", url=url)

    def reload(self):
        self.call("Refresh")

    def value(self, expression):
        return self.call("ExecuteScript", script=f"return ({expression})", args=[])["value"]

    def mouse(self, *steps):
        buttons = {"press": "pointerDown", "release": "pointerUp"}
        actions = [{"type": "pointerMove", "x": round(x), "y": round(y)} if kind == "move" else
                   {"type": buttons[kind], "button": 0} for kind, (x, y) in steps]
        self.call("PerformActions", actions=[{"type": "pointer", "id": "one", "actions": actions}])

    def press(self, *steps):
        actions = [{"type": kind, "value": KEYS.get(key, key)} for kind, key in steps]
        self.call("PerformActions", actions=[{"type": "key", "id": "keys", "actions": actions}])

    def key(self, key, shift=False):
        keys = ["Shift", key] if shift else [key]
        self.press(*[("keyDown", each) for each in keys], *[("keyUp", each) for each in keys[::-1]])

    def insert(self, text):
        self.press(*[(kind, letter) for letter in text for kind in ("keyDown", "keyUp")])

    def screenshot(self):
        return base64.b64decode(self.call("TakeScreenshot", full=False, hash=False)["value"])
