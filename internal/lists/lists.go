// Package lists has what package slices lacks.
package lists

// Map is never nil, so that an empty list is written as one.
func Map[A, B any](list []A, f func(A) B) []B {
	result := make([]B, len(list))
	for i, a := range list {
		result[i] = f(a)
	}
	return result
}
