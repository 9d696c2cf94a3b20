import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, describe, expect, test } from 'vitest';
import { readLatency } from './read-latency.ts';
import { readTrace } from './read-trace.ts';

const directory = mkdtempSync(join(tmpdir(), 'aoicast-'));
afterAll(() => rmSync(directory, { recursive: true }));

function writeDataFile(contents) {
  const file = join(directory, 'data.csv');
  writeFileSync(file, contents);
  return file;
}

const FORMS = {
  commas: (text) => text,
  tabs: (text) => text.replaceAll(',', '\t'),
  semicolons: (text) => text.replaceAll(',', ';'),
  spaces: (text) => text.replaceAll(',', ' '),
  'spaces after commas': (text) => text.replaceAll(',', ', '),
  'decimal commas': (text) => text.replaceAll(',', ';').replaceAll('.', ','),
  quotes: (text) => text.replace(/[^,\n]+/g, '"$&"'),
  'a BOM and CRLF': (text) => `\ufeff${text.replaceAll('\n', '\r\n')}`,
  'UTF-16': (text) => Buffer.from(`\ufeff${text.replaceAll(',', '\t')}`, 'utf16le'),
  'blank lines': (text) => `\n${text.replaceAll('\n', '\n\n,,\n')}`,
  'padded rows': (text) => text.replaceAll('\n', ',,\n'),
  'a title and a comment': (text) => `# Tuesday\nSurvey 2\n${text}`,
};

describe('a trace', () => {
  const TEXT = '10,1,1.5,2\n10,2,0,-1\n20,1,2.5,3\n';
  const PATHS = [
    [
      { atMs: 0, x: 3, y: 4 },
      { atMs: 400, x: 5, y: 6 },
    ],
    [{ atMs: 0, x: 0, y: -2 }],
  ];
  const read = (contents) => readTrace(writeDataFile(contents), 25, 2);

  test.each(Object.entries(FORMS))('reads the same with %s', (_, form) => {
    expect(read(form(TEXT))).toEqual(PATHS);
    expect(read(form(`frame,id,x,y\n${TEXT}`))).toEqual(PATHS);
  });

  test('may have units in a header between spaces', () => {
    expect(read('id frame x (m) y (m)\n1 10 1.5 2\n2 10 0 -1\n1 20 2.5 3\n')).toEqual(PATHS);
  });

  test('takes its rows, and its named columns, in any order', () => {
    expect(read('ID,Y,X,Frame,note\n2,-1,0,10,\n1.0,3,2.5,20,late\n1,2,1.5,10,')).toEqual(PATHS);
  });

  test.each([
    'id,frame,x,y\n-,n,m,m',
    '-,n,m,m\nid,frame,x,y',
    'Survey\nid,frame,x,y\ntext,integer,float,float\n-,frame,m,m\n\nMorning',
    'ID,Frame [n],X (m),y/m',
    '#id,frame,x,y',
    '# id,frame,x,y',
    '# a 5" grid\n# columns: id frame x (m) y (m)',
    'id frame x y\n-,n,m,m',
    '# frame id x y\nid,frame,x,y',
  ])('takes the column order from the header %j', (header) => {
    expect(read(`${header}\n1,10,1.5,2\n2,10,0,-1\n1,20,2.5,3\n`)).toEqual(PATHS);
  });

  test.each(['# by frame and id, with x and y in metres', 'Player', 'time,player,pos_x,pos_y\ns,-,m,m'])(
    'keeps the default column order under %j',
    (header) => expect(read(`${header}\n${TEXT}`)).toEqual(PATHS),
  );

  test.each([
    ['id,time,x,y\n-,s,m,m\n1,0,2,3', 'line 1: put the columns in the order'],
    ['player,time,x,y\n1,0,2,3', 'line 1: put the columns in the order'],
    ['frame,id,pos_y,pos_x\n1,0,2,3', 'line 1: put the columns in the order'],
    ['# id frame x y z\n1,0,2,3', 'line 1: put the columns in the order'],
    ['# id frame x in m y in m\n1 0 2 3', 'line 1: put the columns in the order'],
    ['# format is id frame x y\n1 0 2 3', 'line 1: put the columns in the order'],
    ['uid,sec,x,y\n1,0,2,3', 'line 1: put the columns in the order'],
    ['# ped t x y\n1,0,2,3', 'line 1: put the columns in the order'],
    ['id,frame,position\n,,x,y\n1,0,2,3', 'line 1: put the columns in the order'],
    ['id,frame,x,y\n1,0,2,3\nTotal,0,2,3', 'line 3: "Total" looks like a summary row'],
    ['frame,id,x,y,x\n1,0,2,3,4', 'line 1: two columns are named "x"'],
    ['frame,id,x,y\nid,frame,x,y\n1,0,2,3', 'line 2: this header contradicts the one in line 1'],
    ['frame,id,x,y\n\n0,1,2,3\n1,1,two,3', 'line 4: x must be a number, not "two"'],
    ['0,1,2,3\n#N/A,1,2,3', 'line 2: frame must be a number'],
    ['zero,1,2,3\n1,1,2,3', 'line 1: frame must be a number'],
    ['0,1,2,3\r\n\r\n1,1,2\r\n', 'line 3: expected 4 values (frame, id, x, y), found 3'],
    ['0,1,2,3\n1,1,,3', 'line 2: expected 4 values'],
    ['0,1,2,3\n1,1,2,3,4', 'line 2: expected 4 values'],
    ['0,1,2,3\n0,1,2,4', 'line 2: player 1 is already somewhere else'],
    ['0;1;2;3\n1,000;1;2;3', 'line 2: frame "1,000" can be read two ways'],
    ['id,time,x,y\n1,0,2,3', 'line 1: put the columns in the order'],
    ['frame,id,x,y\n', 'no rows of numbers'],
  ])('refuses %j', (text, message) => expect(() => read(text)).toThrow(message));
});

describe('a matrix of round trips', () => {
  const TEXT = '0,10.5,20\n11,0,30\n21,31,0\n';
  const MATRIX = [
    [0, 10.5, 20],
    [11, 0, 30],
    [21, 31, 0],
  ];
  const read = (contents) => readLatency(writeDataFile(contents));

  test.each(Object.entries(FORMS))('reads the same with %s', (_, form) => {
    expect(read(form(TEXT))).toEqual(MATRIX);
    expect(read(form(`eu,us,asia\n${TEXT}`))).toEqual(MATRIX);
  });

  test.each([
    ',eu,us,asia\neu,0,10.5,20\nus,11,0,30\nasia,21,31,0',
    'host,1,2,3\n1,0,10.5,20\n2,11,0,30\n3,21,31,0',
    ',0,1,2\n0,0,10.5,20\n1,11,0,30\n2,21,31,0',
    `0,1,2\n${TEXT}`,
  ])('may have labels: %j', (text) => expect(read(text)).toEqual(MATRIX));

  test.each([
    ['0,1,2\n\n1,0\n2,1,0', 'line 3: expected 3 round trips, found 2'],
    ['0,5\n5,0,2\n7,2,0', 'line 1: expected 3 round trips, found 2'],
    ['0,1\n1,n/a', 'line 2: column 2 must be a number'],
    ['0,1\nx,0', 'line 2: column 1 must be a number'],
    [',us,eu\neu,9,0\nus,0,9', 'line 1: put the columns in the same order'],
    [',us,eu\n,ms,ms\neu,9,0\nus,0,9', 'line 1: put the columns in the same order'],
    ['# US (ms), EU (ms)\neu,9,0\nus,0,9', 'line 1: put the columns in the same order'],
    [',eu,us\n,s,s\neu,0,0.1\nus,0.1,0', 'line 2: round trips must be in ms, not "s"'],
    ['0;1.200\n90,5;0', 'line 1: column 2 "1.200" can be read two ways'],
    ['eu,0,9\nus,9,0\nTotal,9,9', 'must be square, but has 3 rows of 2'],
    ['0,-1\n1,0', 'line 1: a round trip cannot take -1 ms'],
    ['0,5,2\n7,0,2', 'must be square, but has 2 rows of 3'],
  ])('refuses %j', (text, message) => expect(() => read(text)).toThrow(message));
});
