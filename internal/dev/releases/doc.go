// Package releases has only tests, which hold this tree to each release in testdata/releases: to the
// database that it wrote, the names that it made public, and a program written from its manual.
package releases
