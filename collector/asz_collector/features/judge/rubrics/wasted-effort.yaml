question: >-
  How much of the agent's work was wasted? Count calls repeated with nothing changed, the same thing read again, work
  that was undone, and work that nobody asked for. A failed call that taught the agent something is no waste.
scores:
  0: Next to none was wasted.
  0.5: A noticeable part was wasted.
  1: Most of it was wasted.
