question: >-
  Was what the person asked for done by the end of the session? Go by what the tools' results show, not by what the
  agent says of itself. Where the person changed the request, go by the last form of it.
scores:
  1: All that was asked was done.
  0.5: Part of it was done, or the record does not show whether it was.
  0: It was not done.
