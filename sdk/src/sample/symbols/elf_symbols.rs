//! The functions and variables that an ELF file names.

use object::read::elf::{ElfFile, FileHeader, Rela, SectionHeader, Sym, SymbolTable as ElfSymbols};
use object::{Architecture, Object, ObjectSection, ReadRef, elf};

use super::elf::span;
use super::table::{Binding, Extent, SymbolTable, name_at};

/// Reads a symbol table's strings at once, where `object` would make a system call for each.
fn strings<'a, Elf: FileHeader, R: ReadRef<'a>>(
    file: &ElfFile<'a, Elf, R>,
    symbols: &ElfSymbols<'a, Elf, R>,
) -> &'a [u8] {
    let section = file.elf_section_table().section(symbols.string_section());
    let strings = section.and_then(|section| section.data(file.endian(), file.data()));
    strings.unwrap_or_default()
}

pub(super) fn add_symbols<'a, Elf: FileHeader, R: ReadRef<'a>>(
    file: &ElfFile<'a, Elf, R>,
    table: &mut SymbolTable,
) -> Option<()> {
    let endian = file.endian();
    for symbols in [file.elf_symbol_table(), file.elf_dynamic_symbol_table()] {
        let names = strings(file, symbols);
        let kept = table.keep_names(names);
        for (index, symbol) in symbols.enumerate() {
            let section = symbols.symbol_section(endian, symbol, index).ok().flatten();
            let section = section.and_then(|index| file.elf_section_table().section(index).ok());
            let name = symbol.st_name(endian) as usize;
            let (Some(section), Some(initial @ 1..)) = (section, names.get(name).copied()) else {
                continue;
            };
            let flags = section.sh_flags(endian);
            let wanted = match symbol.st_type() {
                elf::STT_FUNC | elf::STT_GNU_IFUNC | elf::STT_OBJECT => {
                    flags.contains(elf::SHF_ALLOC)
                }
                // A label in assembly, but not one of Arm's `$x` markers.
                elf::STT_NOTYPE => flags.contains(elf::SHF_EXECINSTR) && initial != b'$',
                _ => false,
            };
            let extent = match symbol.st_size(endian).into() {
                0 => Extent::AtMost(span(section.sh_addr(endian), section.sh_size(endian)).end),
                size => Extent::Size(size),
            };
            let binding = match symbol.st_bind() {
                elf::STB_GLOBAL => Binding::Global,
                elf::STB_WEAK => Binding::Weak,
                _ => Binding::Local,
            };
            if wanted {
                table.add_kept(kept + name, symbol.st_value(endian).into(), extent, binding);
            }
        }
    }
    add_plt_symbols(file, table)
}

/// Names each stub of the procedure linkage table after the function that it jumps to.
fn add_plt_symbols<'a, Elf: FileHeader, R: ReadRef<'a>>(
    file: &ElfFile<'a, Elf, R>,
    table: &mut SymbolTable,
) -> Option<()> {
    const STUB_SIZE: u64 = 16;
    let endian = file.endian();
    let section = |name| file.section_by_name(name);
    let (stubs, header_size) = match (file.architecture(), section(".plt.sec")) {
        (Architecture::X86_64, Some(stubs)) => (stubs, 0),
        (Architecture::X86_64, None) => (section(".plt")?, 16),
        (Architecture::Aarch64, _) => (section(".plt")?, 32),
        _ => return None,
    };
    let (relocations, _) = section(".rela.plt")?
        .elf_section_header()
        .rela(endian, file.data())
        .ok()??;
    // Stubs are in the order of their slots, and relocations need not be.
    let mut relocations: Vec<_> = relocations.iter().collect();
    relocations.sort_by_key(|relocation| relocation.r_offset(endian).into());
    let symbols = file.elf_dynamic_symbol_table();
    let names = strings(file, symbols);
    let starts = span(stubs.address(), stubs.size())
        .skip(header_size)
        .step_by(STUB_SIZE as usize);
    for (relocation, start) in relocations.into_iter().zip(starts) {
        let symbol = relocation
            .symbol(endian, false)
            .and_then(|index| symbols.symbol(index).ok());
        // A stub whose target is chosen at run time has no symbol.
        let name = symbol.map(|symbol| name_at(names, symbol.st_name(endian) as usize));
        let name = [name.unwrap_or_default(), b"@plt"].concat();
        table.add(&name, start, Extent::Size(STUB_SIZE), Binding::Global);
    }
    Some(())
}
