package usage

import "runtime"

// yield reaches only other goroutines, since Go has no sched_yield on macOS.
func yield() { runtime.Gosched() }
