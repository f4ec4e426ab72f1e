// Package test drives the built programs through Kafka, HTTP and signals, as their users do.
package test

import (
	"testing"

	"bankbalance/internal/testkit"
)

func TestMain(m *testing.M) { testkit.Main(m) }
