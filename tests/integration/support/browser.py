"""Headless Chromium. Things are found as a reader would find them: by their label and their text."""

import json
import os
import re
import shutil
from urllib.parse import parse_qsl, urljoin

from selenium import webdriver
from selenium.common.exceptions import ElementClickInterceptedException, StaleElementReferenceException
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.by import By

from . import PATIENCE_SECONDS, wait_for

FLAGS = ("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
         "--disable-component-update", "--disable-sync", "--disable-dev-shm-usage", "--no-proxy-server",
         "--disable-smooth-scrolling", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")

# The history knows nothing yet of what has just started.
NO_PAST_YET = re.compile(r"/api/v1/(parts|compare|advice)\?.* 404 ")


def start_browser(folder):
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    options.ignore_local_proxy_environment_variables()
    options.set_capability("goog:loggingPrefs", {"browser": "WARNING", "performance": "ALL"})
    options.add_experimental_option("perfLoggingPrefs", {"enablePage": False})
    # Chromium's sandbox refuses to run as root.
    for flag in (*FLAGS, f"--user-data-dir={folder}", *["--no-sandbox"] * (os.geteuid() == 0)):
        options.add_argument(flag)
    driver = webdriver.Chrome(service=Service(shutil.which("chromedriver")), options=options)
    driver.set_page_load_timeout(PATIENCE_SECONDS)
    return driver


def scope(label):
    """An XPath for the part whose label begins so, or for the whole page."""
    return f'//*[starts-with(@aria-label, "{label}")]' if label else "//body"


class Page:
    """One test's use of the browser. `within` is the start of the label of a part of the page."""

    def __init__(self, driver, downloads):
        self.driver = driver
        self.downloads = downloads
        self.excused_message = None
        self._bases = set()
        self._leave()
        driver.execute_cdp_cmd("Browser.setDownloadBehavior", {"behavior": "allow",
                                                               "downloadPath": str(downloads)})
        self.resize(1200, 800)
        self.prefer("light")
        driver.execute_cdp_cmd("Input.dispatchMouseEvent", {"type": "mouseMoved", "x": 0, "y": 0})

    def _leave(self):
        """Return what was written to the console, and the addresses asked for, since the last call."""
        self.driver.get("about:blank")
        events = [json.loads(entry["message"])["message"] for entry in self.driver.get_log("performance")]
        return ([entry["message"] for entry in self.driver.get_log("browser")],
                {event["params"]["request"]["url"] for event in events
                 if event["method"] == "Network.requestWillBeSent"})

    def close(self):
        """The console, which also reports breaches of the security policy, must be clean."""
        messages, requests = self._leave()
        for base in self._bases:
            self.driver.execute_cdp_cmd("Storage.clearDataForOrigin",
                                        {"origin": urljoin(base, "/"), "storageTypes": "local_storage"})
        errors = [each for each in messages if not (self.excused_message and self.excused_message in each)
                  and not NO_PAST_YET.search(each)]
        # The browser draws its own controls from data: addresses.
        strays = [url for url in requests if not url.startswith((*self._bases, "data:"))]

        assert not errors, f"the console has {errors}"
        assert not strays, f"the page asked for {strays}"
        assert requests >= self._bases, "the requests were not recorded"

    # The browser

    def open(self, base, view=""):
        """Nothing outside `base` may be asked for."""
        base = base.rstrip("/") + "/"
        self._bases.add(base)
        self.driver.get(f"{base}#/{view}")

    @property
    def view(self):
        return self.driver.current_url.partition("#/")[2]

    def resize(self, width, height):
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", {
            "width": width, "height": height, "deviceScaleFactor": 1, "mobile": False})

    def parameters(self):
        return dict(parse_qsl(self.view.partition("?")[2]))

    def prefer(self, theme):
        """Set the system's theme."""
        self.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", {
            "features": [{"name": "prefers-color-scheme", "value": theme}]})

    def script(self, source, *arguments):
        return self.driver.execute_script(source, *arguments)

    def wait(self, condition, what=None):
        """As wait_for(), on a page that may be redrawn at any moment."""
        def attempt():
            try:
                return condition()
            except (StaleElementReferenceException, ElementClickInterceptedException) as error:
                raise AssertionError(error.msg) from error
        return wait_for(attempt, what)

    # Reading

    def find_all(self, xpath, within=None):
        return self.driver.find_elements(By.XPATH, scope(within) + xpath)

    def find(self, xpath, within=None):
        return self.wait(lambda: self.find_all(xpath, within), f"{scope(within)}{xpath}")[0]

    def texts(self, xpath="", within=None):
        """The visible text of each match, all from one moment, with white space folded."""
        found = self.script("""
            const found = document.evaluate(arguments[0], document, null,
                                            XPathResult.ORDERED_NODE_SNAPSHOT_TYPE);
            return Array.from({ length: found.snapshotLength }, (_, i) => found.snapshotItem(i).innerText);
        """, scope(within) + xpath)
        return [" ".join(text.split()) for text in found]

    def text(self, within=None):
        return " ".join(self.texts(within=within))

    def shows(self, *texts, within=None):
        """Wait for all of these, and return the whole text."""
        def check():
            shown = self.text(within)
            for text in texts:
                assert text in shown, f"{text!r} is not in {shown!r}"
            return shown
        return self.wait(check)

    def expect(self, read, expected):
        """Wait until read() returns this."""
        def check():
            found = read()
            assert found == expected, f"{found!r} is not {expected!r}"
            return True
        self.wait(check)

    def control(self, name, within=None):
        """The first link, button or field with this text or label."""
        return self.find(f'//*[self::a or self::button or self::input]'
                         f'[normalize-space() = "{name}" or starts-with(@aria-label, "{name}")]', within)

    @property
    def focused(self):
        return self.driver.switch_to.active_element

    # Acting

    def click(self, name, within=None):
        self.wait(lambda: self.control(name, within).click() or True)

    def drag(self, element, *spots, finger=False):
        """Press at the first spot and let go at the last. A spot is two shares of the element's size."""
        box = self.script("arguments[0].scrollIntoView({ block: 'center' });"
                          "return arguments[0].getBoundingClientRect().toJSON()", element)
        points = [{"x": box["x"] + x * box["width"], "y": box["y"] + y * box["height"]} for x, y in spots]
        send = self.driver.execute_cdp_cmd

        if finger:
            moves = [("Move", [point]) for point in points[1:]]
            for kind, touches in [("Start", points[:1]), *moves, ("End", [])]:
                send("Input.dispatchTouchEvent", {"type": f"touch{kind}", "touchPoints": touches})
            return
        for kind, point in [("Pressed", points[0]), *(("Moved", point) for point in points[1:]),
                            ("Released", points[-1])]:
            send("Input.dispatchMouseEvent",
                 {"type": f"mouse{kind}", "button": "left", "clickCount": 1, **point})

    def press(self, *keys):
        """Type at whatever has the focus."""
        webdriver.ActionChains(self.driver).send_keys(*keys).perform()

    def type(self, label, text):
        """Replace what is in a field."""
        self.control(label).send_keys(webdriver.Keys.CONTROL, "a", webdriver.Keys.NULL,
                                      webdriver.Keys.BACKSPACE, text)

    def tab_to(self, name, limit=80):
        wanted = self.control(name) if isinstance(name, str) else name
        for _ in range(limit):
            self.press(webdriver.Keys.TAB)
            if self.focused == wanted:
                return
        raise AssertionError(f"{limit} presses of Tab do not reach {name!r}")

    def download(self, name):
        """Click a link, and return the bytes that the browser saved."""
        path = self.downloads / self.control(name).get_attribute("download")
        self.click(name)
        return wait_for(lambda: path.exists() and path.read_bytes(), "the download")
