package lint

// AskAsSchema1 turns the job to the question of a report of schema 1.
func (j *Job) AskAsSchema1() { j.schema1 = true }
