/** What one peer retains, found by walking its objects and closures. The collector's figures are for a whole process. */
import { Session } from 'node:inspector';
import { PeerNode } from '@aoicast/core';
import { Scheduler } from '@aoicast/sim/scheduler';
import { VirtualConnection } from '@aoicast/sim/virtual-connection';
import { VirtualHost } from '@aoicast/sim/virtual-host';

const SLOT_BYTES = 8;
const OBJECT_BYTES = 24;

const inspector = new Session();
inspector.connect();
const testHandlers = new WeakSet();

/** Marks a handler whose closure belongs to the test, and not to the peer that it is registered with. */
export function markAsTestHandler(handler) {
  testHandlers.add(handler);
  return handler;
}

/** A session on the calling thread responds synchronously. */
function callInspector(method, params) {
  let response;
  inspector.post(method, params, (error, result) => (response = error ?? result));
  if (response instanceof Error) throw response;
  return response;
}

/** The variables that each function captures, without those of its module. Only the inspector can read them. */
function getCapturedValues(functions) {
  const objectGroup = 'retained-memory';
  globalThis.inspected = { functions, scopeLists: [] };
  const { result } = callInspector('Runtime.evaluate', { expression: 'inspected.functions', objectGroup });
  const getProperties = ({ objectId }) =>
    callInspector('Runtime.getProperties', { objectId, ownProperties: true });
  for (const { value } of getProperties(result).result.filter(({ enumerable }) => enumerable)) {
    const scopes = getProperties(value).internalProperties.find(({ name }) => name === '[[Scopes]]');
    const functionDeclaration = 'function () { inspected.scopeLists.push(this); }';
    if (scopes) callInspector('Runtime.callFunctionOn', { ...scopes.value, functionDeclaration });
  }
  callInspector('Runtime.releaseObjectGroup', { objectGroup });
  const { scopeLists } = globalThis.inspected;
  delete globalThis.inspected;
  return scopeLists.map((scopes) =>
    Array.from(scopes)
      .filter(
        ({ description, object }) => /^(Closure|Block|Catch)/.test(description) && !isModuleScope(object),
      )
      .flatMap(({ object }) => Object.values(object)),
  );
}

/** vitest wraps each module in a function. */
const isModuleScope = (scope) => Object.keys(scope).some((name) => name.startsWith('__vi'));

/** Beyond these lie the network and every other peer. */
const isSimulatorObject = (value) =>
  value instanceof VirtualConnection || value instanceof VirtualHost || value instanceof Scheduler;

/** A world keeps its `PeerNode` in a closure, so this has `getStats` return it. */
function getPeerNode(world) {
  const { getStats } = PeerNode.prototype;
  PeerNode.prototype.getStats = function () {
    return this;
  };
  try {
    return world.stats();
  } finally {
    PeerNode.prototype.getStats = getStats;
  }
}

/** An estimate of the bytes that the world's protocol retains, and every string among them. */
export const estimateRetainedMemory = (world, options?) =>
  estimateReachableMemory(getPeerNode(world), options);

/** Reading closures is far slower than reading objects, so frequent samples may skip it. */
export function estimateReachableMemory(root, { includeClosures = true } = {}) {
  const visited = new Set();
  const [objects, functions] = [[], []];
  const strings = new Set();
  let bytes = 0;
  function visit(value) {
    bytes += SLOT_BYTES;
    if (typeof value === 'string') strings.add(value);
    if (Object(value) !== value || visited.has(value)) return;
    if (isSimulatorObject(value) || testHandlers.has(value)) return;
    visited.add(value);
    bytes += OBJECT_BYTES;
    (typeof value === 'function' ? functions : objects).push(value);
  }
  visit(root);
  while (objects.length + functions.length > 0) {
    for (let object; (object = objects.pop());) {
      if (object instanceof ArrayBuffer) bytes += object.byteLength;
      else if (ArrayBuffer.isView(object)) visit(object.buffer);
      else if (object instanceof Map) object.forEach((value, key) => (visit(key), visit(value)));
      else if (object instanceof Set || Array.isArray(object)) object.forEach(visit);
      else Object.values(object).forEach(visit);
    }
    if (!includeClosures) break;
    // A closure that captures a simulator object is part of the simulated platform.
    for (const values of getCapturedValues(functions.splice(0)))
      if (!values.some(isSimulatorObject)) values.forEach(visit);
  }
  return { bytes, strings };
}
