package rig

import (
	"strconv"

	"bankbalance/internal/testkit/book"
)

// A Command is a subcommand of the balancer that runs a job.
type Command string

// The balancer's jobs. Windows and sessions are flags of Balance.
const (
	Balance Command = "run"
	Filter  Command = "filter"
	Count   Command = "count"
	Sum     Command = "sum"
	Join    Command = "join"
)

// Lookup is the type of join whose left side is a stream.
const Lookup book.JoinType = "lookup"

// A Job is work for a program, and says how its results are checked.
type Job struct {
	Command  Command
	Flags    []string      // the balancer's, beyond those that the other fields imply
	Latest   bool          // Balance may skip updates
	Spans    *book.Spanner // the windows or sessions that Flags turn on
	Join     book.JoinType
	Commands book.Mix         // Balance gets commands
	Events   book.EventFormat // Balance reads a payment system's events
}

func (j Job) newBook(shape book.Shape) book.Book {
	switch j.Command {
	case Filter:
		return book.NewFilter(shape)
	case Count:
		return book.NewCount(shape)
	case Sum:
		return book.NewSum(shape)
	case Join:
		if j.Join == Lookup {
			return book.NewLookup(shape)
		}
		return book.NewJoin(shape, j.Join)
	default:
		shape.Events, shape.Commands = j.Events, j.Commands
		if j.Commands != "" {
			return book.NewTeller(shape)
		}
		return book.NewBank(shape)
	}
}

// An Instance says where one process of a program finds Kafka and the schemas of events, keeps its state and serves HTTP.
type Instance struct{ Brokers, Registry, StateDir, Listen string }

// BalancerArgs returns the command line of an instance of the balancer.
func (r *Run) BalancerArgs(i Instance) []string {
	args := []string{string(r.job.Command), "--bootstrap-server", i.Brokers, "--group", r.Group, "--state-dir", i.StateDir, "--listen", i.Listen}
	switch in := r.Feed.Topic; r.job.Command {
	case Balance:
		args = append(args, "--input-topic", in, "--output-topic", r.Output, "--emit", r.job.emit())
	case Filter, Count, Sum:
		args = append(args, "--from", in, "--to", r.Output)
	case Join:
		args = append(args, "--left", in, "--right", book.RightTopic(in), "--to", r.Output,
			"--type", string(r.job.Join), "--value", `(left ?? "") + "-" + (right ?? "")`)
	}
	if r.job.Events != "" {
		args = append(append(args, "--schema-registry", i.Registry), book.EventFlags...)
	}
	return append(args, r.job.Flags...)
}

// PeerEnv returns the variables with which bench/peer/run.sh runs one of its topologies.
func (r *Run) PeerEnv(topology string, i Instance) []string {
	return []string{
		"JOB=" + topology, "BROKERS=" + i.Brokers, "GROUP=" + r.Group, "STATE=" + i.StateDir, "LISTEN=" + i.Listen,
		"IN=" + r.Feed.Topic, "RIGHT=" + book.RightTopic(r.Feed.Topic), "OUT=" + r.Output,
		"PARTITIONS=" + strconv.Itoa(r.Feed.Book.Topics()[r.Feed.Topic]),
		"EMIT=" + r.job.emit(), "JOIN=" + string(r.job.Join), "EVENTS=" + string(r.job.Events),
	}
}

func (j Job) emit() string {
	if j.Latest {
		return "latest"
	}
	return "every"
}
