// Does what its arguments say, in their order, and then returns from main.
package main

import (
	"os"
	"runtime"
	"sync"
	"syscall"
	"time"
)

type node struct {
	next *node
	data [992]byte
}

var (
	kept    *node
	dropped [][]byte
	scratch [4][]byte
	pool    sync.Pool
	never   = make(chan bool)
)

// Before main, where a profile that is switched on late would miss it.
func init() {
	if len(os.Args) > 1 && os.Args[1] == "early" {
		leak(100)
	}
}

//go:noinline
func leak(count int) {
	for i := 0; i < count; i++ {
		kept = &node{next: kept} // leak
	}
}

// Each path of calls is a stack of its own.
//
//go:noinline
func branch(depth int) {
	if depth == 0 {
		leak(4)
		return
	}
	branch(depth - 1)
	branch(depth - 1)
}

//go:noinline
func drop() {
	for i := 0; i < 800; i++ {
		dropped = append(dropped, make([]byte, 64<<10))
	}
	dropped = nil
	pool.Put(new([1 << 20]byte))
	runtime.SetFinalizer(new([1 << 20]byte), func(*[1 << 20]byte) {})
}

func churn(slot int) {
	for {
		scratch[slot] = make([]byte, 1000)
	}
}

func wait() {
	<-never
}

func exitAfter(delay time.Duration, status int) {
	time.Sleep(delay)
	os.Exit(status)
}

// The rate is 0 while the program is held at its exit.
func exitOnceHeld(status int) {
	for runtime.MemProfileRate != 0 {
		runtime.Gosched()
	}
	os.Exit(status)
}

func fork() {
	child, _, _ := syscall.RawSyscall(syscall.SYS_CLONE, uintptr(syscall.SIGCHLD), 0, 0)
	if child == 0 {
		os.Exit(0)
	}
	syscall.Wait4(int(child), nil, 0, nil)
}

func main() {
	for _, word := range os.Args[1:] {
		switch word {
		case "leak":
			leak(100)
		case "branch":
			branch(11)
		case "drop":
			drop()
		case "churn":
			for slot := range scratch {
				go churn(slot)
			}
			time.Sleep(20 * time.Millisecond)
		case "spawn":
			for i := 0; i < 100; i++ {
				go wait() // spawn
			}
		case "exit-elsewhere":
			go exitAfter(time.Millisecond, 0)
			wait()
		case "exit-twice":
			go exitOnceHeld(0)
		case "fail-late":
			go exitOnceHeld(3)
		case "fail":
			os.Exit(3)
		case "panic":
			panic("as asked")
		case "fork":
			fork()
		case "exec":
			syscall.Exec("/bin/true", []string{"true"}, nil)
		case "switch-off":
			runtime.MemProfileRate = 0
		}
	}
}
