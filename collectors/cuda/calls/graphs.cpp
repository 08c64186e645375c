#include "cuda/calls/graphs.h"

#include "cuda/activity/activity.h"

namespace tidemark::cuda {
namespace {

// CUPTI_CBID_RESOURCE_GRAPH_NODE_UPDATED, which the headers before CUDA 13 lack.
constexpr CUpti_CallbackId kNodeUpdated = 22;

bool updatesSeen;
Map<uint32_t, Ref> graphs;
RecentMap<uint64_t, Ref> nodes;

// The driver makes graphs and nodes of its own while it instantiates, clones and updates.
void onGraphCreated(const Entry& entry, CUgraph graph) {
  Thread& thread = entry.thread();
  if (thread.firstNewGraph != 0) return;
  thread.firstNewGraph = graphId(graph);
  if (thread.call.function->makesGraph) recordGraph(entry, thread.firstNewGraph, 0, false);
}

void onNodeCloned(const Entry& entry, CUgraphNode copy, CUgraphNode source) {
  Thread& thread = entry.thread();
  if (!thread.newNodes.empty() && thread.newNodes.back().node == copy)
    thread.newNodes.erase(thread.newNodes.size() - 1);
  const uint64_t copyId = nodeId(copy);
  const uint64_t sourceId = nodeId(source);
  thread.nodePairs.push({copyId, source, copy, 0});
  const LockedLog eventLog = entry.write();
  nodes.set(copyId, programNode(*eventLog, sourceId));
}

// A graph that is the child of several nodes runs as that many sets of nodes, whose parameters can differ.
void findProgramNodes(const Entry& entry) {
  Map<Ref, bool> taken{};
  for (NodePair& pair : entry.thread().nodePairs) {
    const uint64_t sourceId = nodeId(pair.source);
    const LockedLog eventLog = entry.write();
    pair.node = programNode(*eventLog, pair.copyId);
    if (pair.node != 0 && taken.get(pair.node)) {
      pair.node = eventLog->keep(eventLog->at<CudaNodeRecord>(pair.node));
      nodes.set(sourceId, pair.node);
    }
    taken.set(pair.node, true);
  }
  taken.release();
}

}  // namespace

uint32_t graphId(CUgraph graph) {
  uint32_t id = 0;
  return graph != nullptr && cupti.GetGraphId(graph, &id) == CUPTI_SUCCESS ? id : 0;
}

uint64_t nodeId(CUgraphNode node) {
  uint64_t id = 0;
  return node != nullptr && cupti.GetGraphNodeId(node, &id) == CUPTI_SUCCESS ? id : 0;
}

bool seesNodeUpdates() { return updatesSeen; }

void followGraphs(CUpti_SubscriberHandle subscriber) {
  const auto follow = [subscriber](CUpti_CallbackId change) {
    return cupti.EnableCallback(1, subscriber, CUPTI_CB_DOMAIN_RESOURCE, change) == CUPTI_SUCCESS;
  };
  follow(CUPTI_CBID_RESOURCE_GRAPH_CREATED);
  follow(CUPTI_CBID_RESOURCE_GRAPH_DESTROY_STARTING);
  follow(CUPTI_CBID_RESOURCE_GRAPHNODE_CREATED);
  follow(CUPTI_CBID_RESOURCE_GRAPHNODE_CLONED);
  follow(CUPTI_CBID_RESOURCE_GRAPHNODE_DESTROY_STARTING);
  updatesSeen = follow(kNodeUpdated);
}

bool isGraphChange(CUpti_CallbackId change) {
  return change == kNodeUpdated ||
         (change >= CUPTI_CBID_RESOURCE_GRAPH_CREATED && change <= CUPTI_CBID_RESOURCE_GRAPHNODE_CLONED);
}

void onGraphChange(const Entry& entry, CUpti_CallbackId change, const CUpti_GraphData& data) {
  Thread& thread = entry.thread();
  if (change == CUPTI_CBID_RESOURCE_GRAPH_DESTROY_STARTING) {
    const uint32_t graph = graphId(data.graph);
    endGraph(*entry.write(), graph);
  } else if (thread.depth == 0) {
    return;  // A call that is not followed, such as a captured launch under cuda-memory.
  } else if (change == CUPTI_CBID_RESOURCE_GRAPH_CREATED) {
    onGraphCreated(entry, data.graph);
  } else if (change == CUPTI_CBID_RESOURCE_GRAPHNODE_CREATED && !thread.call.function->copiesGraph) {
    thread.call.madeNodes = true;
    thread.newNodes.push({data.graph, data.node});
  } else if (change == CUPTI_CBID_RESOURCE_GRAPHNODE_CLONED) {
    onNodeCloned(entry, data.node, data.originalNode);
  } else if (change == CUPTI_CBID_RESOURCE_GRAPHNODE_DESTROY_STARTING) {
    if (!thread.nodePairs.empty()) thread.destroyedNodes.set(data.node, thread.nodePairs.size());
  } else if (change == kNodeUpdated) {
    thread.nodePairs.push({nodeId(data.originalNode), data.node, nullptr, 0});  // The original is the executable's.
  }
}

void followChildNodes(const Entry& entry) {
  findProgramNodes(entry);
  const Thread& thread = entry.thread();
  for (size_t index = 0; index < thread.nodePairs.size(); index++) {
    NodePair& pair = thread.nodePairs[index];
    if (thread.destroyedNodes.get(pair.copy) > index) continue;
    if (const uint64_t id = nodeId(pair.copy)) pair.copyId = id;
    const LockedLog eventLog = entry.write();
    nodes.set(pair.copyId, pair.node);
  }
}

void recordNewNodes(const Entry& entry) {
  Thread& thread = entry.thread();
  thread.stack();
  for (const auto& [graph, node] : thread.newNodes) {
    CUgraphNodeType type = CU_GRAPH_NODE_TYPE_EMPTY;
    if (driver.GraphNodeGetType(node, &type) != CUDA_SUCCESS) continue;
    if (type == CU_GRAPH_NODE_TYPE_MEMCPY) stopPeerCopyRecords();
    CudaNodeRecord record{{}, graphId(graph), type, thread.call.function->name};
    const uint64_t id = nodeId(node);
    const LockedLog eventLog = entry.write();
    setCause(record, eventLog->callId(thread.call.correlation), thread.cause(*eventLog));
    nodes.set(id, eventLog->keep(record));
  }
}

Ref programNode(EventLog&, uint64_t id) {
  Ref node = 0;
  return id != 0 && nodes.find(id, node) ? node : 0;
}

void recordGraph(const Entry& entry, uint32_t graph, uint32_t source, bool executable) {
  Thread& thread = entry.thread();
  thread.stack();
  CudaGraphRecord record{{}, graph, source, executable};
  record.startNs = thread.call.startNs;
  const LockedLog eventLog = entry.write();
  setCause(record, eventLog->callId(thread.call.correlation), thread.cause(*eventLog));
  graphs.set(graph, eventLog->keep(record));
}

void endGraph(EventLog& eventLog, uint32_t graph) {
  if (const Ref ref = graphs.get(graph)) eventLog.at<CudaGraphRecord>(ref).endNs = kernel::monotonicNs();
  graphs.erase(graph);
}

}  // namespace tidemark::cuda
