package write

import (
	"math"
	"time"
)

const (
	// paceWindow is about the time over which Kafka measures a quota.
	paceWindow = 10 * time.Second
	// leastBytes may be sent at once whatever the pace.
	leastBytes = 64 << 10
)

// A pace is how fast brokers have lately taken our records. A broker does not tell a quota: it takes a request of any
// size, and then makes the client wait, perhaps for longer than a transaction may last. So writers send at once only
// what this pace gets through in good time. Without a quota, that grows within some twenty sends until it never binds.
type pace struct {
	bytes float64 // each of which counts for less as it ages
	at    time.Time
}

func (p *pace) recentBytes() float64 {
	return p.bytes * math.Exp(-time.Since(p.at).Seconds()/paceWindow.Seconds())
}

func (p *pace) add(bytes int) { p.bytes, p.at = p.recentBytes()+float64(bytes), time.Now() }

// bytesIn is how much brokers can be expected to take in that time.
func (p *pace) bytesIn(d time.Duration) int {
	return max(int(p.recentBytes()*d.Seconds()/paceWindow.Seconds()), leastBytes)
}
