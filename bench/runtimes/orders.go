// Keeps 200 MB, prints what Go's own profile makes of that, and goes on making garbage until its input ends.
package main

import (
	"fmt"
	"io"
	"math"
	"os"
	"runtime"
	"time"
)

var kept [][]byte
var garbage []byte

func main() {
	for len(kept) < 200000 {
		kept = append(kept, make([]byte, 1000))
	}
	runtime.GC()

	records := make([]runtime.MemProfileRecord, 1000)
	count, _ := runtime.MemProfile(records, false)
	sum := 0.0
	for _, record := range records[:count] {
		size := float64(record.InUseBytes() / record.InUseObjects())
		sum -= float64(record.InUseBytes()) / math.Expm1(-size/float64(runtime.MemProfileRate))
	}
	fmt.Println(int64(sum))
	go func() {
		for range time.Tick(100 * time.Millisecond) {
			garbage = make([]byte, 100000)
		}
	}()
	io.ReadAll(os.Stdin)
}
