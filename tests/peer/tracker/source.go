package main

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	listers "k8s.io/client-go/listers/resource/v1"
	alphalisters "k8s.io/client-go/listers/resource/v1alpha3"
	"k8s.io/client-go/tools/cache"
)

// source is a real informer over objects in memory. Unlike a fake clientset it copies nothing, and
// it tells when the tracker has finished with an object.
type source struct {
	cache.SharedIndexInformer
	watcher *watch.FakeWatcher
	handled chan struct{}
}

func newSource(example, list runtime.Object) *source {
	watcher := watch.NewFake()
	objects := &cache.ListWatch{
		ListWithContextFunc:  func(context.Context, metav1.ListOptions) (runtime.Object, error) { return list, nil },
		WatchFuncWithContext: func(context.Context, metav1.ListOptions) (watch.Interface, error) { return watcher, nil },
	}
	informer := cache.NewSharedIndexInformer(objects, example, 0, cache.Indexers{})
	return &source{informer, watcher, make(chan struct{}, 1<<20)}
}

// AddEventHandler is called once, by the tracker.
func (s *source) AddEventHandler(handler cache.ResourceEventHandler) (cache.ResourceEventHandlerRegistration, error) {
	return s.SharedIndexInformer.AddEventHandler(cache.ResourceEventHandlerDetailedFuncs{
		AddFunc: func(object any, isInInitialList bool) {
			handler.OnAdd(object, isInInitialList)
			s.handled <- struct{}{}
		},
	})
}

// start returns when the tracker has handled the list's count objects.
func (s *source) start(ctx context.Context, count int) {
	go s.RunWithContext(ctx)
	for range count {
		<-s.handled
	}
}

// add returns when the tracker has handled the object.
func (s *source) add(object runtime.Object) {
	s.watcher.Add(object)
	<-s.handled
}

func (s *source) Informer() cache.SharedIndexInformer { return s }

type (
	sliceInformer struct{ *source }
	classInformer struct{ *source }
	ruleInformer  struct{ *source }
)

func (s sliceInformer) Lister() listers.ResourceSliceLister {
	return listers.NewResourceSliceLister(s.GetIndexer())
}

func (s classInformer) Lister() listers.DeviceClassLister {
	return listers.NewDeviceClassLister(s.GetIndexer())
}

func (s ruleInformer) Lister() alphalisters.DeviceTaintRuleLister {
	return alphalisters.NewDeviceTaintRuleLister(s.GetIndexer())
}
