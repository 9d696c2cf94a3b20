/**
 * Chromium refuses a page its 501st RTCPeerConnection, and counts closed ones until a major garbage collection,
 * which an idle page may not have for many minutes. Any long game reaches that limit. Large ArrayBuffers force
 * the collection, and take no physical memory while they are untouched.
 */
const GC_PRESSURE_BYTES = 64 * 1024 * 1024;
/** A larger heap needs more buffers. If this many do not help, the page really has 500 connections in use. */
const MAX_GC_PRESSURE_BUFFERS = 128;

export function createPeerConnectionWithGcRetry(configuration: RTCConfiguration): RTCPeerConnection {
  const gcPressureBuffers: ArrayBuffer[] = [];
  for (;;) {
    try {
      return new RTCPeerConnection(configuration);
    } catch (error) {
      const isAtLimit = error instanceof DOMException && error.name === 'UnknownError';
      if (!isAtLimit || gcPressureBuffers.length === MAX_GC_PRESSURE_BUFFERS) throw error;
      gcPressureBuffers.push(new ArrayBuffer(GC_PRESSURE_BYTES));
    }
  }
}
