// Keeps and drops memory as it is told: each line is a command and perhaps a count.
package main

import (
	"bufio"
	"fmt"
	"os"
	"runtime"
	"strings"
	"time"
)

var kept [][]byte
var texts []string
var stop = make(chan int)

// The build tag "pprof" sets this.
var ownLiveBytes func(function string) int64

// It is small enough to be inlined.
func keep() {
	kept = append(kept, make([]byte, 1<<16)) // keep
}

func repeat(count int) {
	texts = append(texts, strings.Repeat("x", count)) // repeat
}

func wait() {
	<-stop
}

func spawn(count int) {
	for i := 0; i < count; i++ {
		go wait() // spawn
	}
}

func main() {
	fmt.Println("ready")
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		var command string
		var count int
		var answer int64

		fmt.Sscan(lines.Text(), &command, &count)
		switch command {
		case "keep":
			for i := 0; i < count; i++ {
				keep() // caller
			}
		case "repeat":
			repeat(count)
		case "spawn":
			spawn(count)
		case "drop":
			kept, texts = nil, nil
			close(stop)
		case "sleep":
			time.Sleep(time.Duration(count) * time.Millisecond)
		case "own":
			answer = ownLiveBytes("main.keep")
		}
		runtime.GC()
		fmt.Println(answer)
	}
}
