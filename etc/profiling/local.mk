profilingexampledir = $(docdir)/examples/profiling
dist_profilingexample_DATA = etc/profiling/config.alloy etc/profiling/parca.yaml
