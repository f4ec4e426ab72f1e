package main

import (
	"testing"

	"bankbalance/internal/testkit"
)

func TestMain(m *testing.M) { testkit.Main(m) }
