package lint

import "ftnet/models/op"

// AskAsSchema1 turns the job to the question of a report of schema 1.
func (j *Job) AskAsSchema1() {
	j.schema1 = true
	j.Model.Network, _ = op.Unclipped(j.Model.Network) // those claims leave out a .nnet file's clip
}
