// Counts the resident pages of each node now and then, and keeps the fullest count.
#pragma once

namespace tidemark::numa {

void noteNewPages();
// Takes a census if there are new pages and the time budget allows. Call it only inside `record`.
void considerCensus();

}  // namespace tidemark::numa
