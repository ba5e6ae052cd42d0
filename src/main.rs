#![allow(dead_code, unused_imports)]
mod config; mod source; mod preprocess; mod syntax; mod comment; mod model;
#[global_allocator]
static A: mimalloc::MiMalloc = mimalloc::MiMalloc;
fn main(){
 rayon::ThreadPoolBuilder::new().stack_size(256<<20).build().unwrap().install(||{
 let p=std::path::PathBuf::from(std::env::args().nth(2).unwrap());
 let c=config::Config::default();
 let t=std::time::Instant::now();
 let (s,mut d)=source::load(&p,&c).unwrap(); eprintln!("load {:?}",t.elapsed());
 let (f,st)=preprocess::preprocess(&s,&c,&mut d); eprintln!("pp {:?}",t.elapsed());
 let _a=syntax::parse(&s,&f,st,&mut d); eprintln!("parse {:?}",t.elapsed());
 let m=model::Model::new(&s,&f,&_a,&mut d); eprintln!("model {:?}",t.elapsed());
 let fs:Vec<_>=m.function_ids.iter().map(|&i|serde_json::json!({"id":m.function(i).key,"name":m.decl(i).bare().as_str(),"kind":m.function(i).side.name(),"file":s.file(m.index.file(i)).path,"constructor":m.decl(i).function().unwrap().role==syntax::Role::Constructor,"mapping":{"status":"none"}})).collect();
 let cs:Vec<_>=m.calls.iter().map(|c|serde_json::json!({"from":m.function(c.from).key,"to":m.function(c.to).key,"kind":if c.launch.is_some(){"launch"}else{"call"},"certain":c.certain})).collect();
 println!("{}",serde_json::json!({"functions":fs,"calls":cs}));
 });
}
