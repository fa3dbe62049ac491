"""Each dialect's reference implementation, which shares no code with its lowering, behind one interface."""
