// What an idle runner does, so that the pages which a snippet needs are there. Runs confined.
const factors: number[] = [6, 7];
Reflect.get(globalThis, 'Bun').inspect(factors.splice(1, 1)[0] * 6);
process.chdir('.');
