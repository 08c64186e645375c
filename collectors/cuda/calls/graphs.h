// Graphs: which call made each node, and what an executable graph allocates, copies and fills when it is launched.
#pragma once
#include "cuda/calls/functions.h"

namespace tidemark::cuda {

// Asks for the resource callbacks that onGraphChange reads.
void followGraphs(CUpti_SubscriberHandle subscriber);
bool isGraphChange(CUpti_CallbackId change);
// The driver holds locks during these, so what must be asked of it waits until the call returns.
void onGraphChange(const Entry& entry, CUpti_CallbackId change, const CUpti_GraphData& data);
void recordNewNodes(const Entry& entry);
// Instantiation moves the nodes of child graphs into the executable, where they get new ids with no callback.
void followChildNodes(const Entry& entry);

// The CudaNode record of the program's node that the node with CUPTI's `id` is or copies, or 0.
Ref programNode(EventLog& eventLog, uint64_t id);

// CudaGraph records, which end when their graphs do.
void recordGraph(const Entry& entry, uint32_t graph, uint32_t source, bool executable);
void endGraph(EventLog& eventLog, uint32_t graph);

// 0 if CUPTI knows none.
uint32_t graphId(CUgraph graph);
uint64_t nodeId(CUgraphNode node);
// Whether CUPTI says which nodes cuGraphExecUpdate changes.
bool seesNodeUpdates();

}  // namespace tidemark::cuda
