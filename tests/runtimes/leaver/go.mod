module example.org/leaver

go 1.19
