package replica

import (
	"context"
	"time"
)

// How many seconds a replica's writer may spend in one call that can touch the disk. Opening reads the whole task.
const workSeconds, openSeconds = 60, 600

// BeginDiskWork and EndDiskWork go around a call that may touch the disk, and that takes a few seconds at most.
func (r *Replica) BeginDiskWork() { r.secondsLeft.Store(workSeconds) }

// EndDiskWork says that the call has returned.
func (r *Replica) EndDiskWork() { r.secondsLeft.Store(0) }

// AwaitHang returns true once such a call has run out of time, or false when ctx ends.
// It counts ticks and reads no clock, so a process that was frozen does not blame its disk.
func (s *Set) AwaitHang(ctx context.Context) bool {
	for tick := time.Tick(time.Second); ; {
		select {
		case <-ctx.Done():
			return false
		case <-tick:
		}
		for _, r := range s.All() {
			left := r.secondsLeft.Load()
			if left > 0 && r.secondsLeft.CompareAndSwap(left, left-1) && left == 1 {
				return true
			}
		}
	}
}
