//! What the runner and its guest send each other.
