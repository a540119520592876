// A shop that takes 250 orders a second, with temporaries and a full cache. Its argument names a leak.
package main

import (
	"fmt"
	"math/rand"
	_ "net/http/pprof"
	"os"
	"time"
)

var prices [4000][]byte
var headers [][]byte
var page string

func lookUp(article int) {
	prices[article] = make([]byte, 4000)
}

func keepHeader(size int) {
	headers = append(headers, make([]byte, size)[:10]) // slice
}

func confirm() {
	done := make(chan bool)
	go func() { done <- true }() // goroutine
}

func main() {
	for article := range prices {
		lookUp(article)
	}
	for range time.Tick(100 * time.Millisecond) {
		for order := 0; order < 25; order++ {
			page = fmt.Sprintf("%2000d", order)
			lookUp(rand.Intn(len(prices)))
			switch os.Args[1] {
			case "slice":
				keepHeader(2000)
			case "goroutine":
				confirm()
			}
		}
	}
}
