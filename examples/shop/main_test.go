package main

import (
	"testing"

	"github.com/stintq/stint/internal/dev/testdb"
)

// This downloads a Postgres if the tests find none. Leave this file out of a copy of the example.
func TestMain(m *testing.M) { testdb.Main(m) }
