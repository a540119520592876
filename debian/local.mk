EXTRA_DIST += debian/changelog debian/control debian/copyright debian/rules debian/source/format \
	debian/memmond.install debian/memmond.lintian-overrides debian/memmond.postrm debian/memmond.prerm \
	debian/memmond-agents.install debian/memmond-agents.lintian-overrides scripts/build-packages
