"""Tables of counts: their geography, their periods, and exact counts."""
