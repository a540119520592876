kubernetesexampledir = $(exampledir)/kubernetes
dist_kubernetesexample_DATA = etc/kubernetes/application.yml etc/kubernetes/daemonset.yml

# Of use only in the source tree.
EXTRA_DIST += .dockerignore etc/kubernetes/Containerfile
