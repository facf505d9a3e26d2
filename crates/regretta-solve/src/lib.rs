//! The best fixed decision in hindsight, with a lower and an upper bound on its loss.
