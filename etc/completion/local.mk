# bash-completion loads a file of the command's name from here, also under /usr/local and ~/.local.
bashcompletiondir = $(datadir)/bash-completion/completions
dist_bashcompletion_DATA = etc/completion/memmon
