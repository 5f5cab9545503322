"""Starts the system's browsers, so that they reach nothing but loopback."""

import os
import shutil

from selenium.webdriver import Firefox, FirefoxOptions, FirefoxService

from toolhaft.testing.services import unavailable

_CHROMIUM_OPTIONS = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--no-proxy-server"]
_FIREFOX_PREFERENCES = {
    "network.dns.disabled": True,
    "network.proxy.type": 0,
    "network.trr.mode": 5,
    "services.settings.server": "data:,",
} | dict.fromkeys(
    [
        "app.normandy.enabled",
        "app.update.enabled",
        "browser.region.update.enabled",
        "browser.safebrowsing.downloads.enabled",
        "browser.safebrowsing.malware.enabled",
        "browser.safebrowsing.phishing.enabled",
        "datareporting.healthreport.uploadEnabled",
        "datareporting.policy.dataSubmissionEnabled",
        "datareporting.usage.uploadEnabled",
        "dom.push.connection.enabled",
        "extensions.getAddons.cache.enabled",
        "extensions.update.enabled",
        "media.gmp-manager.updateEnabled",
        "network.captive-portal-service.enabled",
        "network.connectivity-service.enabled",
        "toolkit.telemetry.enabled",
        "toolkit.telemetry.unified",
    ],
    False,
)


def launch_chromium(playwright):
    return playwright.chromium.launch(executable_path=_program("chromium"), args=_CHROMIUM_OPTIONS)


def launch_firefox():
    """Playwright drives only its own build of Firefox, so this one goes through WebDriver."""
    options = FirefoxOptions()
    options.binary_location = _program("firefox-esr", "firefox")
    options.add_argument("--headless")
    for name, value in _FIREFOX_PREFERENCES.items():
        options.set_preference(name, value)
    # Without the first, a released Firefox ignores "services.settings.server".
    environment = os.environ | {"MOZ_REMOTE_SETTINGS_DEVTOOLS": "1", "MOZ_CRASHREPORTER_DISABLE": "1"}
    # Given the driver's path, Selenium downloads nothing and sends no statistics.
    return Firefox(options, FirefoxService(_program("geckodriver"), env=environment))


def _program(*names):
    path = next(filter(None, map(shutil.which, names)), None)
    return path or unavailable(f"{names[0]} is not on PATH; .ci/run shows where to get it")
