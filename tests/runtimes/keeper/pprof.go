//go:build pprof

package main

import (
	"math"
	"runtime"
)

// As pprof reads and scales it.
func init() {
	ownLiveBytes = func(function string) int64 {
		records := make([]runtime.MemProfileRecord, 1000)
		count, _ := runtime.MemProfile(records, false)
		sum := 0.0
		for _, record := range records[:count] {
			frame, _ := runtime.CallersFrames(record.Stack()).Next()
			for frames := runtime.CallersFrames(record.Stack()); frame.PC != 0 && frame.Function != function; {
				frame, _ = frames.Next()
			}
			if frame.Function == function {
				size := float64(record.InUseBytes() / record.InUseObjects())
				sum -= float64(record.InUseBytes()) / math.Expm1(-size/float64(runtime.MemProfileRate))
			}
		}
		return int64(sum)
	}
}
