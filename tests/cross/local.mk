EXTRA_DIST += tests/cross/build-sysroot tests/cross/pytest.ini tests/cross/run tests/cross/test_agent.py
