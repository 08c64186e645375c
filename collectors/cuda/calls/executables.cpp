// The driver's functions on executable graphs. A launch calls nothing else, so what it does is worked out beforehand.
#include "cuda/calls/blocks.h"
#include "cuda/calls/graphs.h"
#include "cuda/calls/shapes.h"

namespace tidemark::cuda {
namespace {

// An allocation node, or with no bytes a free node.
struct MemoryStep {
  uint64_t address;
  uint64_t bytes;
  int device;
  Ref node;
};

struct Executable {
  uint32_t graph;
  bool hasWork;
  Vector<MemoryStep> steps;
};

Map<CUgraphExec, Executable> executables;

void writeOperands(const DriverCall& call, CUgraphExec executable, uint64_t node, const Operands& operands) {
  if (!settings.timeline) return;
  const LockedLog eventLog = call.entry.write();
  CudaNodeOperandsRecord record{{}, programNode(*eventLog, node), eventLog->callId(call.thread.call.correlation)};
  record.graph = executables.get(executable).graph;
  operands.writeTo(record);
  if (record.node != 0 || node == 0) eventLog->keep(record);
}

// Reads the nodes that the call has just copied into the executable, which come in the order they were made in.
Executable readNodes(const DriverCall& call, CUgraphExec handle) {
  Executable executable{};
  for (const NodePair& pair : call.thread.nodePairs) {
    const uint64_t id = pair.copyId;
    const CUgraphNode source = pair.source;
    CUgraphNodeType type = CU_GRAPH_NODE_TYPE_EMPTY;
    driver.GraphNodeGetType(source, &type);
    executable.hasWork |= type <= CU_GRAPH_NODE_TYPE_MEMSET;
    CUDA_MEMCPY3D copy{};
    CUDA_MEMSET_NODE_PARAMS fill{};
    CUDA_MEM_ALLOC_NODE_PARAMS block{};
    if (type == CU_GRAPH_NODE_TYPE_MEMCPY && driver.GraphMemcpyNodeGetParams(source, &copy) == CUDA_SUCCESS) {
      writeOperands(call, handle, id, operandsOf(copy));
    } else if (type == CU_GRAPH_NODE_TYPE_MEMSET && driver.GraphMemsetNodeGetParams(source, &fill) == CUDA_SUCCESS) {
      writeOperands(call, handle, id, operandsOfFill(fill));
    } else if (type == CU_GRAPH_NODE_TYPE_MEM_ALLOC &&
               driver.GraphMemAllocNodeGetParams(source, &block) == CUDA_SUCCESS) {
      const Ref node = programNode(*call.entry.write(), id);
      executable.steps.push({block.dptr, block.bytesize, block.poolProps.location.id, node});
    } else if (type == CU_GRAPH_NODE_TYPE_MEM_FREE &&
               driver.GraphMemFreeNodeGetParams(source, &block.dptr) == CUDA_SUCCESS) {
      executable.steps.push({block.dptr, 0, 0, 0});
    }
  }
  return executable;
}

void learnNodes(const DriverCall& call, CUgraphExec handle) {
  Executable learnt = readNodes(call, handle);
  const LockedLog eventLog = call.entry.write();
  Executable* executable = executables.find(handle);
  if (executable != nullptr) executable->hasWork |= learnt.hasWork;
  if (executable == nullptr || learnt.steps.size() < executable->steps.size()) return learnt.steps.release();
  executable->steps.release();
  executable->steps = learnt.steps;
}

bool hasChildGraph(const Thread& thread) {
  for (const NodePair& pair : thread.nodePairs) {
    CUgraphNodeType type = CU_GRAPH_NODE_TYPE_EMPTY;
    if (driver.GraphNodeGetType(pair.source, &type) == CUDA_SUCCESS && type == CU_GRAPH_NODE_TYPE_GRAPH) return true;
  }
  return false;
}

// Every form of instantiation starts with these two parameters.
void instantiate(const DriverCall& call) {
  if (!call.succeeded) return;
  const auto& parameters = call.as<cuGraphInstantiateWithFlags_params>();
  const CUgraphExec handle = *parameters.phGraphExec;
  recordGraph(call.entry, call.thread.firstNewGraph, graphId(parameters.hGraph), true);
  {
    const LockedLog eventLog = call.entry.write();
    executables.set(handle, {call.thread.firstNewGraph, false, {}});
  }
  if (hasChildGraph(call.thread)) followChildNodes(call.entry);
  learnNodes(call, handle);
}

void clone(const DriverCall& call) {
  if (!call.succeeded) return;
  const auto& [copy, original] = call.as<cuGraphClone_params>();
  recordGraph(call.entry, graphId(*copy), graphId(original), false);
}

void update(const DriverCall& call) {
  if (!call.succeeded) return;
  const CUgraphExec handle = call.as<CUgraphExec>();
  if (seesNodeUpdates()) return learnNodes(call, handle);
  writeOperands(call, handle, 0, {});
}

void setCopy(const DriverCall& call) {
  const auto& [handle, node, copy, context] = call.as<cuGraphExecMemcpyNodeSetParams_params>();
  if (call.succeeded) writeOperands(call, handle, nodeId(node), operandsOf(*copy));
}

void setFill(const DriverCall& call) {
  const auto& [handle, node, fill, context] = call.as<cuGraphExecMemsetNodeSetParams_params>();
  if (call.succeeded) writeOperands(call, handle, nodeId(node), operandsOfFill(*fill));
}

#if CUDA_VERSION >= 12020
void setNode(const DriverCall& call) {
  if (!call.succeeded) return;
  const auto& [handle, node, to] = call.as<cuGraphExecNodeSetParams_params>();
  if (to->type == CU_GRAPH_NODE_TYPE_GRAPH) update(call);
  if (to->type == CU_GRAPH_NODE_TYPE_MEMCPY)
    writeOperands(call, handle, nodeId(node), operandsOf(to->memcpy.copyParams));
  if (to->type == CU_GRAPH_NODE_TYPE_MEMSET) writeOperands(call, handle, nodeId(node), operandsOfFill(to->memset));
}
#endif

void launch(const DriverCall& call) {
  if (!call.succeeded || call.thread.call.madeNodes) return;
  const auto& [handle, stream] = call.as<cuGraphLaunch_params>();
  ApiCall& outer = call.thread.call;
  outer.role = CudaRole::GraphLaunch;
  outer.stream = call.idOf(stream);
  const LockedLog eventLog = call.entry.write();
  const Executable executable = executables.get(handle);
  outer.object = executable.graph;
  outer.submitsWork = executable.hasWork;
  for (const MemoryStep& step : executable.steps) {
    if (step.bytes == 0) {
      outer.allocationsBefore = allocationCount();
      freeBlock(*eventLog, call.thread, step.address);
    } else {
      addBlock(*eventLog, call.thread,
               {Space::Device, step.device, "graph", step.bytes, step.address, 0, 0, outer.stream, nullptr, step.node});
    }
  }
}

void destroy(const DriverCall& call) {
  if (!call.succeeded) return;
  const LockedLog eventLog = call.entry.write();
  Executable executable = executables.get(call.as<CUgraphExec>());
  executables.erase(call.as<CUgraphExec>());
  executable.steps.release();
  endGraph(*eventLog, executable.graph);
}

}  // namespace

const NamedHandler kGraphHandlers[] = {
    {"cuGraphInstantiate", instantiate},
    {"cuGraphInstantiate_v2", instantiate},
    {"cuGraphInstantiateWithFlags", instantiate},
    {"cuGraphInstantiateWithParams", instantiate},
    {"cuGraphClone", clone},
    {"cuGraphExecUpdate", update},
    {"cuGraphExecUpdate_v2", update},
    {"cuGraphExecChildGraphNodeSetParams", update},
    {"cuGraphExecMemcpyNodeSetParams", setCopy},
    {"cuGraphExecMemsetNodeSetParams", setFill},
#if CUDA_VERSION >= 12020
    {"cuGraphExecNodeSetParams", setNode},
#endif
    {"cuGraphLaunch", launch},
    {"cuGraphExecDestroy", destroy},
    {},
};

}  // namespace tidemark::cuda
