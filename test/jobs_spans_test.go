package test

import (
	"fmt"
	"testing"

	"bankbalance/internal/testkit"
)

// payAt sends an amount to account A at a time of 2021, given from the month on.
func (j *job) payAt(time, amount string) {
	j.t.Helper()
	j.Send(j.in, testkit.Record("A", fmt.Sprintf(`{"amount":%s,"time":"2021-%s:00Z"}`, amount, time)))
}

func spanJSON(start, end string, count int, balance, in, out string) string {
	return fmt.Sprintf(`{"start":"2021-%s:00Z","end":"2021-%s:00Z","count":%d,"balance":%s,"in":%s,"out":%s}`, start, end, count, balance, in, out)
}

func (i *instance) awaitSpans(route string, parts ...string) {
	awaitAnswer(i.Process, "http://"+i.listen+accountPath("A")+route, parts...)
}

func TestWindowsAndSessionsOutliveACrash(t *testing.T) {
	t.Parallel()
	withAndWithoutDisk(t, func(t *testing.T, maybeWipe func(*instance)) {
		j := newJob(t)
		j.payAt("04-14T12:25", "0.1")
		j.payAt("04-14T12:45", "-5")
		a := j.start("--window", "1h/30m", "--session-gap", "10m")
		a.awaitSpans("/sessions", "["+spanJSON("04-14T12:25", "04-14T12:25", 1, "0.1", "0.1", "0")+","+spanJSON("04-14T12:45", "04-14T12:45", 1, "-5", "0", "5")+"]")
		a.Kill()
		maybeWipe(a)
		j.payAt("04-14T12:35", "0.2")
		j.payAt("03-01T00:00", "100")
		a.start().awaitSpans("", `"count":4,"balance":95.3`)
		a.awaitSpans("/sessions", "["+spanJSON("04-14T12:25", "04-14T12:45", 3, "-4.7", "0.3", "5")+"]", `"whole_since":null`)
		a.awaitSpans("/windows?to=2021-04-14T12:30:00Z",
			"["+spanJSON("04-14T11:30", "04-14T12:30", 1, "0.1", "0.1", "0")+","+spanJSON("04-14T12:00", "04-14T13:00", 3, "-4.7", "0.3", "5")+"]")
		a.awaitMetric(equal(1), "balancer_late_records_total")
	})
}

func TestWindowsMayBeTurnedOnButNotResized(t *testing.T) {
	t.Parallel()
	j := newJob(t)
	a := j.stoppedAt3And60()
	a.start("--window", "1h").awaitSpans("/windows", `"windows":[]`, `"whole_since":"2021-04-14T12:00:00.001Z"`)
	j.payAt("04-14T12:30", "1")
	j.payAt("04-14T13:00", "2")
	whole := []string{`"out":0,"partial":true},` + spanJSON("04-14T13:00", "04-14T14:00", 1, "2", "2", "0") + "]", `"stale":false`}
	a.awaitSpans("/windows", whole...)
	a.Stop()
	a.start("--window", "2h").wantHalt(`--window "1h"`, "--group")
	a.start("--window", "60m/1h").awaitSpans("/windows", whole...)
}

func TestADayIsLocalInATimeZone(t *testing.T) {
	t.Parallel()
	j := newJob(t)
	j.payAt("03-27T22:59", "1")
	j.payAt("03-27T23:00", "2")
	j.payAt("03-28T21:59", "4")
	j.payAt("03-28T22:00", "8")
	first, short := spanJSON("03-26T23:00", "03-27T23:00", 1, "1", "1", "0"), spanJSON("03-27T23:00", "03-28T22:00", 2, "6", "6", "0")
	a := j.start("--window", "1d", "--time-zone", "Europe/Berlin")
	a.awaitSpans("/windows", "["+first+","+short+","+spanJSON("03-28T22:00", "03-29T22:00", 1, "8", "8", "0")+"]")
	a.awaitSpans("/windows?limit=1", "["+first+"]", "from=2021-03-28T21%3A59%3A59.999Z")
	a.Stop()
	a.start("--time-zone", "Asia/Seoul").wantHalt(`--time-zone "Europe/Berlin"`)
	a.start("--time-zone", "UTC").wantHalt(`--window "1d[Europe/Berlin]"`)
	a.start("--window", "1d[Europe/Berlin]").awaitSpans("/windows?from=2021-03-28&limit=1", "["+short+"]")
}
