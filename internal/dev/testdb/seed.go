package testdb

import (
	"cmp"
	"log"
	"os"
	"strconv"
)

// Seed is the seed of tests that draw random inputs: 1, unless STINT_TEST_SEED gives another, as
// "make test-long" does. Main hands it to the package rapid.
func Seed() uint64 {
	seed, err := strconv.ParseUint(cmp.Or(os.Getenv("STINT_TEST_SEED"), "1"), 10, 64)
	if err != nil {
		log.Panicf("STINT_TEST_SEED must be a whole number: %v", err)
	}
	return seed
}
