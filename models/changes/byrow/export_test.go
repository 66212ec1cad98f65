package byrow

// EvaluateAfresh makes every fault set that starts early count as widespread, until the result is called.
func EvaluateAfresh() (undo func()) {
	hits, nodes, blocks := manyHits, manyNodes, manyBlocks
	manyHits, manyNodes, manyBlocks = 0, 0, 0
	return func() { manyHits, manyNodes, manyBlocks = hits, nodes, blocks }
}
