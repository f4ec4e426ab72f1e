// Command balancer keeps bank balances, and runs other jobs over Kafka topics, exactly once.
package main

import "bankbalance/internal/cli"

const description = `Keeps each account's count, balance and latest time, exactly once. Without a command it runs that job.

Examples:

  balancer demo                          # everything in one process, with no Kafka to set up
  balancer                               # the balance job on localhost:9092
  balancer --bootstrap-server kafka:9092 --state-dir /var/lib/balancer --standbys 1`

type commands struct {
	Run         runCommand         `cmd:"" default:"withargs" help:"Run the balance job (the default)."`
	Demo        demoCommand        `cmd:"" help:"Run a broker, the generator and the balance job in one process."`
	Filter      filterCommand      `cmd:"" help:"Copy the records that pass a test, or reshape them."`
	Count       countCommand       `cmd:"" help:"Count records by an expression."`
	Sum         sumCommand         `cmd:"" help:"Add up a number by an expression, exactly."`
	Join        joinCommand        `cmd:"" help:"Join two tables, or a stream and a table, by key."`
	Status      statusCommand      `cmd:"" help:"Show a consumer group's offsets and lag."`
	Tail        tailCommand        `cmd:"" help:"Print a topic's committed records."`
	DeadLetters deadLettersCommand `cmd:"" help:"Show what a job refused, and why."`
	Balances    balancesCommand    `cmd:"" help:"Print every account's balance as CSV, as it is or as it was."`
	Verify      verifyCommand      `cmd:"" help:"Recompute the balances from the input, and compare."`
	Export      exportCommand      `cmd:"" help:"Write a job's state to a file."`
	Import      importCommand      `cmd:"" help:"Make a new job from such a file, or from opening balances."`
}

func main() { cli.Main("balancer", description, &commands{}) }
