// Package manual has no code. Its tests run the snippets, and follow the links, in the README and in docs/.
package manual
