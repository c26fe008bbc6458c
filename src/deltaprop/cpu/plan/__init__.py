"""From the graph to kernel calls: who does which part, in what scratch space, and when."""
