package simulator

import (
	"log/slog"
	"math/rand/v2"
	"slices"
	"strings"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// A fault is one kind of thing that goes wrong. It reports false if it found nothing to hit.
// Many return while their effect lasts, so that the next fault meets a job that is still recovering.
type fault struct {
	name   string
	weight int
	cause  func(*incident) bool
}

var faults = []fault{
	{"crash", 5, (*incident).crash},
	{"crash while writing to disk", 4, (*incident).crashWhileWriting},
	{"lost disk", 2, (*incident).loseDisk},
	{"old disk", 2, (*incident).restoreOldDisk},
	{"damaged disk", 1, (*incident).damageDisk},
	{"bit that flips under a running store", 2, (*incident).flipLiveBit},
	{"restart", 1, (*incident).restart},
	{"an instance joins", 3, (*incident).join},
	{"an instance leaves", 2, (*incident).leave},
	{"freeze", 3, (*incident).freeze},
	{"freeze, while the others are replaced", 2, (*incident).freezeAndReplaceOthers},
	{"lost message", 4, (*incident).loseMessage},
	{"late message", 2, (*incident).delayMessage},
	{"repeated message", 2, (*incident).repeatMessage},
	{"request that outlives its connection", 4, (*incident).deliverAfterHangUp},
	{"Kafka out of reach", 1, (*incident).cutOff},
	{"write that is stored, but reported as failed", 1, (*incident).failStoredWrite},
	{"slow markers", 2, (*incident).slowMarkers},
	{"leaders move", 1, (*incident).moveLeaders},
	{"coordinators move", 1, (*incident).moveCoordinators},
	{"compaction", 1, (*incident).compact},
	{"tombstones expire", 1, (*incident).expireTombstones},
	{"quota", 1, (*incident).throttle},
	{"corrupt batches", 1, (*incident).corruptFetches},
	{"deposed leader", 2, (*incident).restoreFromDeposedLeader},
	{"outside write to the output", 2, (*incident).writeFromOutside},
	{"aborted input", 1, (*incident).abortInput},
	{"a stranger's open transaction", 2, (*incident).blockResults},
}

// An incident is one fault on one machine. It has a random source of its own,
// so that what it draws, which may depend on timing, does not change the faults after it.
type incident struct {
	*simulation
	victim *machine
	random *rand.Rand
}

// weightedFaults has each fault as often as its weight says.
func weightedFaults() (weighted []fault) {
	for _, f := range faults {
		if strings.Contains(f.name, *faultNames) {
			weighted = append(weighted, slices.Repeat([]fault{f}, f.weight)...)
		}
	}
	return weighted
}

func (s *simulation) causeFault(total tally) {
	f := pick(s.plan, weightedFaults()...)
	random := rand.New(rand.NewPCG(s.plan.Uint64(), 0))
	i := &incident{s, pick(random, s.present()...), random}
	slog.Info("SIMULATOR FAULT: "+f.name, "machine", i.victim.name)
	if f.cause(i) {
		total[f.name]++
	}
	s.underLoad(upTo(random, 2*time.Second), nil)
}

// The requests at which a fault may strike: those of a commit, of the rest of the work, and of a start.
var (
	commitKeys = []kmsg.Key{kmsg.AddPartitionsToTxn, kmsg.AddOffsetsToTxn, kmsg.Produce, kmsg.Produce, kmsg.TxnOffsetCommit, kmsg.EndTxn, kmsg.EndTxn}
	workKeys   = []kmsg.Key{kmsg.Fetch, kmsg.Heartbeat}
	startKeys  = []kmsg.Key{kmsg.JoinGroup, kmsg.SyncGroup, kmsg.InitProducerID, kmsg.OffsetFetch, kmsg.ListOffsets, kmsg.Fetch}
)

// catchAny holds up one of the victim's messages, most often at a step of a commit. To reach the
// steps of a start, it restarts the victim. It returns nil if the victim does not come to the step.
func (i *incident) catchAny(answered bool) *message {
	switch i.random.IntN(8) {
	case 0:
		t := i.newTrap(step{pick(i.random, startKeys...), answered})
		i.kill(i.victim)
		i.start(i.victim, t)
		return i.await(t)
	case 1:
		return i.catch(step{pick(i.random, workKeys...), answered})
	default:
		return i.catch(step{pick(i.random, commitKeys...), answered})
	}
}

func (i *incident) catch(at step) *message {
	t := i.newTrap(at)
	i.network().setTrap(t)
	return i.await(t)
}

func (i *incident) newTrap(at step) *trap {
	t := &trap{step: at, caught: make(chan *message, 1)}
	if at.key == kmsg.Produce || at.key == kmsg.Fetch { // a commit or a restore takes several
		t.spare = i.random.IntN(3)
	}
	return t
}

func (i *incident) await(t *trap) *message {
	m := i.underLoad(3*i.options.SessionTimeout, t.caught)
	i.network().setTrap(nil)
	synctest.Wait()
	if m == nil && len(t.caught) > 0 { // at the last moment
		m = <-t.caught
	}
	slog.Info("SIMULATOR has waited for "+t.step.String(), "caught", m != nil)
	return m
}

func (i *incident) network() *network { return i.victim.process.Load().network }

func (i *incident) eitherWay() bool { return i.random.IntN(2) == 0 }

// killAtSomeStep kills the victim. A request that it was sending may still arrive.
func (i *incident) killAtSomeStep() {
	m := i.catchAny(i.eitherWay())
	i.kill(i.victim)
	if m != nil {
		m.fate <- pick(i.random, hungUp, hungUp, delivered)
	}
}

// comeBack starts the victim again, most often before the group has missed it.
func (i *incident) comeBack() bool {
	i.underLoad(upTo(i.random, 2*i.options.SessionTimeout), nil)
	i.start(i.victim, nil)
	return true
}

func (i *incident) crash() bool {
	i.killAtSomeStep()
	return i.comeBack()
}

func (i *incident) crashWhileWriting() bool {
	const untilWritten = 1600 * time.Millisecond // a store writes when its task has been quiet for a second
	if i.eitherWay() {
		i.send(keys)
		time.Sleep(untilWritten)
		i.kill(i.victim)
	} else {
		i.killAtSomeStep()
	}
	i.must(undoLastWrites(i.victim.folder, i.random))
	return i.comeBack()
}

// loseDisk brings the victim back as the same instance, or as a new one.
func (i *incident) loseDisk() bool {
	i.killAtSomeStep()
	i.victim.folder = i.newFolder()
	if i.eitherWay() {
		i.victim.instance = i.newInstanceID()
	}
	return i.comeBack()
}

func (i *incident) restoreOldDisk() bool {
	if i.victim.backup == "" {
		i.victim.backup = i.copyOf(i.victim.folder)
		i.underLoad(2*time.Second, nil)
	}
	i.killAtSomeStep()
	i.victim.folder = i.copyOf(i.victim.backup)
	return i.comeBack()
}

func (i *incident) damageDisk() bool {
	i.killAtSomeStep()
	flipped, err := flipAnyBit(i.victim.folder, i.random)
	i.must(err)
	return i.comeBack() && flipped
}

func (i *incident) flipLiveBit() bool {
	synctest.Wait()
	flipped, err := flipValueBit(i.victim.folder, i.random)
	i.must(err)
	return flipped
}

func (i *incident) restart() bool {
	i.stop(i.victim)
	return i.comeBack()
}

func (i *incident) join() bool {
	for _, m := range i.machines {
		if m.process.Load() == nil {
			i.start(m, nil)
			return true
		}
	}
	return false
}

func (i *incident) leave() bool {
	switch {
	case len(i.present()) == 1:
		return false
	case i.eitherWay():
		i.stop(i.victim)
	default:
		i.killAtSomeStep()
	}
	return true
}

// freeze holds all of the victim's messages, often past its session.
func (i *incident) freeze() bool {
	m := i.catchAny(i.eitherWay())
	i.network().freeze(i.options.SessionTimeout/2 + time.Duration(i.random.Int64N(int64(2*i.options.SessionTimeout))))
	if m != nil {
		m.fate <- delivered
	}
	return true
}

// freezeAndReplaceOthers gives the victim's tasks to instances that have never heard of it, and so
// do not fence it. When it thaws, in the middle of a commit, only its generation can stop it.
func (i *incident) freezeAndReplaceOthers() bool {
	m := i.catch(step{pick(i.random, kmsg.AddPartitionsToTxn, kmsg.AddOffsetsToTxn, kmsg.Produce, kmsg.TxnOffsetCommit), false})
	frozen := 2 * i.options.SessionTimeout
	i.network().freeze(frozen)
	if m != nil {
		m.fate <- delivered
	}
	for _, other := range i.present() {
		if other != i.victim {
			i.kill(other)
			i.start(other, nil)
		}
	}
	i.join()
	i.underLoad(frozen, nil)
	return true
}

func (i *incident) loseMessage() bool { return i.decide(pick(i.random, lost, hungUp, hungUp), 0) }

func (i *incident) delayMessage() bool {
	return i.decide(delivered, upTo(i.random, 2*i.options.RequestTimeout))
}

// repeatMessage delivers a copy right behind the first. Later copies come from a client that tries again: see deliverAfterHangUp.
func (i *incident) repeatMessage() bool { return i.decide(deliveredTwice, 0) }

func (i *incident) decide(f fate, after time.Duration) bool {
	m := i.catchAny(i.eitherWay())
	if m != nil {
		time.AfterFunc(after, func() { m.fate <- f })
	}
	return m != nil
}

// deliverAfterHangUp breaks a connection, and lets its last request arrive in the middle of a later commit.
// Then the victim may crash, so that whatever the request has done to that commit stays.
func (i *incident) deliverAfterHangUp() bool {
	var late *message
	if i.eitherWay() {
		late = i.catch(step{kmsg.EndTxn, false})
	} else {
		late = i.catchAny(false)
	}
	if late == nil {
		return false
	}
	late.fate <- hungUp
	later := i.catch(step{kmsg.Produce, false})
	time.Sleep(5 * time.Millisecond) // the writes to the other brokers arrive, so the commit is half written
	go i.cluster.serve(late.node, late.request)
	time.Sleep(5 * time.Millisecond) // for its markers, if it has ended the transaction
	if later != nil {
		later.fate <- delivered
	}
	if i.eitherWay() {
		i.kill(i.victim)
		i.comeBack()
	}
	return true
}

func (i *incident) cutOff() bool {
	outage := upTo(i.random, 3*i.options.SessionTimeout)
	for _, m := range pick(i.random, i.present(), []*machine{i.victim}) {
		m.process.Load().network.cut(outage)
	}
	return true
}
