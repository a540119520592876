//go:build profile

package main

import "runtime"

// The linker leaves the profile on in a program that may read it.
func init() {
	if kept != nil && kept.data[0] != 0 {
		runtime.MemProfile(nil, false)
	}
}
