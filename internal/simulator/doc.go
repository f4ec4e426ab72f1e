// Package simulator tests the engine under faults. It has only tests.
//
// One run is one job under one seed: up to three real engines with real stores work on a fake
// Kafka, over a network in memory and on the clock of testing/synctest. The seed picks the
// settings, the input and the faults. Faults come from outside the engine: from its network,
// its brokers and its disk. An independent book checks every committed update, and every
// answer of the API is checked against those updates.
//
// A seed gives the same faults again, but not the same order of goroutines, so a failure may
// need a few tries to show again.
//
//	simulation_test.go     the test, and the course of one run
//	stories_test.go        fixed courses of events, each with a right result
//	jobs_test.go           the jobs, each with its book
//	faults_test.go         the list of faults, and those of machines and networks
//	broker_faults_test.go  those of the brokers
//	machine_test.go        starting, stopping and killing engines
//	disk_test.go           what a crash leaves of a state folder
//	network_test.go        an engine's connections, where a message can be caught
//	cluster_test.go        the brokers
//	coordinator_test.go    transactions, made as harsh as Kafka's
//	client_test.go         the simulator's own reads and writes
//	audit_test.go          the checks
//	report_test.go         what a failure prints
package simulator
