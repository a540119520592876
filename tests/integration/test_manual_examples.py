"""The README and the tutorial do what they show, and the manual's links lead somewhere."""

import re
import subprocess
import threading
import time

import pytest

from support import BUILD, KIB, PAGE, SOURCE, wait_for
from support.boot import FakeClock

PAGES = [*SOURCE.glob("*.md"), *SOURCE.glob("docs/*.md")]
README, TUTORIAL = (SOURCE / "README.md").read_text(), (SOURCE / "docs/tutorial.md").read_text()
EXAMPLE_PID = "4711"
# What differs from run to run, and what may stand in its place.
VARYING = {
    r"\d+m \d+s|\b\d+s\b": r"\d+[hms](?: \d+[ms])?",
    r"[\d.]+ [KMG]iB": r"[\d.]+ (?:[KMG]i)?B",
    r"/srv/shop": r"\S+",
    r"\broot\b": r"\S+",
    r"(?<![\w:#.])\d[\d.]+": r"[\d.]+",
    r" +": r" +",
}
# These are asked again until the program has leaked enough.
QUESTIONS = re.compile(r"(sudo )?memmon (list|why|alerts|heap)\b")


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```$", page, re.MULTILINE | re.DOTALL)


def steps(block):
    """Each command, with the output that the page shows."""
    return [part.partition("\n")[::2] for part in re.split(r"^\$ ", block, flags=re.MULTILINE)[1:]]


def shape_of(shown):
    """A line of three dots stands for any lines."""
    def shape_of_line(line):
        parts = re.split(f"({'|'.join(VARYING)})", line.strip())
        return " *" + "".join(
            next(shape for varying, shape in VARYING.items() if re.fullmatch(varying, part)) if index % 2
            else re.escape(part) for index, part in enumerate(parts)) + "\n"
    return "".join(r"(?:.*\n)*?" if line == "..." else shape_of_line(line)
                   for line in shown.strip().splitlines())


class Terminal:
    """One shell, as a reader has it."""

    def __init__(self, cleanup, namespace, folder, daemon):
        self.output = folder / "output"
        self.shell = cleanup.enter_context(
            namespace.popen(["bash"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True))
        cleanup.callback(self.shell.kill)
        self.run(f"cd {folder}; export PATH={BUILD}:/usr/bin:/bin MEMMON_RUNTIME_DIR={daemon.runtime_dir}")
        self.run('sudo() { "$@"; }')

    def run(self, command):
        print(f"(exit ${{status:-0}}); {{ {command}\n}} &>{self.output} </dev/null; status=$?; echo",
              file=self.shell.stdin, flush=True)
        assert self.shell.stdout.readline() == "\n"
        return self.output.read_text()

    def check(self, command, shown):
        def prints_as_shown():
            printed = self.run(command)
            assert re.match(shape_of(shown) or "$", printed), f"$ {command}\n{printed}"
            return True

        def ask_again():
            time.sleep(0.5)
            return prints_as_shown()

        wait_for(ask_again, timeout=120) if QUESTIONS.match(command) else prints_as_shown()


@pytest.fixture
def start_alone(start_daemon, cleanup, make_folder, namespace):
    """A daemon and a terminal that see no other test's processes, in a folder with the tutorial's program."""
    def start(**options):
        folder, daemon = make_folder(), start_daemon(namespace=namespace, **options)
        [program] = blocks(TUTORIAL, "python")
        (folder / "shop.py").write_text(program)
        return daemon, Terminal(cleanup, namespace, folder, daemon)
    return start


@pytest.mark.heavy
def test_the_tutorial(start_alone):
    _, terminal = start_alone(interval="500ms", max_interval="500ms")

    for step in steps("".join(blocks(TUTORIAL, "console"))):
        terminal.check(*step)


@pytest.mark.heavy
def test_the_readme_leads_from_an_alert_to_the_line(start_alone, make_folder, namespace, cleanup):
    began, stop = int(time.clock_gettime(time.CLOCK_BOOTTIME)), threading.Event()
    clock = FakeClock(make_folder(), began)
    _, terminal = start_alone(env=clock.env)
    pid = terminal.run("(ulimit -S -d 70000; exec python3 shop.py 500000) & echo $!").strip()
    alert, *others = steps(blocks(README, "console")[0].replace(EXAMPLE_PID, pid))

    def run_clock():
        """So that the leak is even and lasts for minutes, however busy the machine is."""
        while not stop.wait(0.05):
            pages = int((namespace.procfs / pid / "statm").read_text().split()[1])
            clock.set(max(clock.seconds, began + pages * PAGE // (128 * KIB)))

    (runner := threading.Thread(target=run_clock)).start()
    cleanup.callback(runner.join)
    cleanup.callback(stop.set)
    terminal.check(*alert)
    terminal.run(f"prlimit --pid {pid} --data=unlimited")
    for step in others:
        terminal.check(*step)


def test_the_readme_asks_for_metrics(start_alone, require):
    require("curl")
    daemon, terminal = start_alone()

    for step in steps(blocks(README, "console")[1].replace("127.0.0.1:10466", daemon.url)):
        terminal.check(*step)


def test_ci_runs_what_the_readme_runs_to_build():
    commands = set(re.findall(r"^\./dev \w+", "".join(blocks(README, "sh")), re.MULTILINE))

    assert commands >= {"./dev run", "./dev test"}
    assert all(f"{command} " in (SOURCE / ".ci/run").read_text().replace("\n", " ") for command in commands)


def test_the_manual_installs_this_version():
    [version] = re.findall(r"AC_INIT\(\[memmond\], \[(.*?)\]", (SOURCE / "configure.ac").read_text())
    texts = "".join(page.read_text() for page in PAGES)

    assert set(re.findall(r"(?:memmond|agents\})[-_:](\d+\.\d+\.\d+)", texts)) == {version}


def anchors_in(page):
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-")
            for heading in re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)}


def test_every_link_leads_somewhere():
    links = [(page, *link) for page in PAGES
             for link in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text())]

    def is_broken(page, path, anchor):
        target = page.parent / path if path else page
        return not target.exists() or anchor and anchor not in anchors_in(target)

    assert len(links) > 100 and [link for link in links if is_broken(*link)] == []
