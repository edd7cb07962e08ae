"""The inspector's page in headless Chromium. Takes the path of spoor-trace."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.by import By

inspector = Path(sys.argv[1]).resolve()
options = webdriver.ChromeOptions()
for flag in ("headless", "disable-gpu", "disable-background-networking", "disable-component-update", "no-first-run"):
    options.add_argument(f"--{flag}")
if os.geteuid() == 0:
    options.add_argument("--no-sandbox")

with tempfile.TemporaryDirectory() as scratch:
    log, page = Path(scratch, "run.log"), Path(scratch, "page.html")
    program = Path(__file__).parent / "inspector/primitive.el"
    settings = os.environ | {"SPOOR_LISP_DIR": "none"}
    subprocess.run([inspector, "record", "-o", log, "--", program], env=settings, check=True, capture_output=True)
    subprocess.run([inspector, "html", log, "-o", page], check=True)
    with webdriver.Chrome(service=Service(shutil.which("chromedriver")), options=options) as browser:
        browser.get(page.as_uri())
        assert not any(trace.is_displayed() for trace in browser.find_elements(By.CLASS_NAME, "trace"))
        finding = browser.find_element(By.CLASS_NAME, "finding")
        assert "`memq`" in finding.text and "<script>" in finding.text, finding.text
        link = finding.find_element(By.CLASS_NAME, "to-trace")
        number = link.text.split()[-1]
        link.click()
        trace = browser.find_element(By.ID, f"trace-{number}")
        assert trace.is_displayed() and "call.memq" in trace.text, trace.text
        assert browser.title != "hacked"
print("A finding leads to its trace.")
