EXTRA_DIST += rpm/memmond.spec scripts/build-rpms tests/rpm/test_rpm.py
