// Counts the resident pages of each node now and then, and keeps the fullest count.
#pragma once

namespace tidemark::numa {

void noteNewPages();
// Takes a census if there are new pages, within a budget of time. It is for work that may record.
void considerCensus();

}  // namespace tidemark::numa
