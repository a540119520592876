"""The page as users other than root get it."""

import contextlib

import pytest

from support import PATIENCE_SECONDS
from support.page import HEAP
from support.users import ALICE, BOB, Forwarder, Users


@pytest.fixture
def users(namespace, make_folder, cleanup):
    return Users(namespace, make_folder(), cleanup)


@pytest.fixture
def daemon(start_daemon, namespace, users):
    return start_daemon(namespace=namespace)


@pytest.fixture
def bobs_url(daemon, cleanup):
    return cleanup.enter_context(contextlib.closing(Forwarder(daemon, BOB))).url


def test_a_user_sees_their_own_stacks_and_how_to_see_anothers(bobs_url, page, daemon, users):
    hers, his = (users.start_profiled(daemon, uid) for uid in (ALICE, BOB))
    page.excused_message = "403"

    page.open(bobs_url, f"process?pid={his.pid}")
    page.shows("keep_objects", within=HEAP)
    for address in (f"process?pid={hers.pid}", f"group?group={hers.name}"):
        page.open(bobs_url, address)
        page.shows("sudo usermod -aG memmond bob", within=HEAP)


def test_under_hidepid_the_page_says_that_it_shows_a_part(bobs_url, page, namespace):
    assert namespace.popen(["mount", "-o", "remount,hidepid=2", "/proc"]).wait(PATIENCE_SECONDS) == 0

    page.open(bobs_url)

    page.shows("other users' processes are not shown")
